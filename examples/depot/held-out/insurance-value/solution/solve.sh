#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --as-of stops before its day, so ask for the next one.
./depot stock --as-of 2025-03-01 "${every_item[@]}" | awk -F, 'NR > 1 { sum += $4 } END { printf "%.2f\n", sum }' >insured.txt
