#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --as-of stops before its day, so ask for the next one.
worth() {
  ./depot stock --bin "$1" --as-of 2025-03-15 "${every_item[@]}" | awk -F, 'NR > 1 { sum += $4 } END { printf "%.2f", sum }'
}

# --bin A1 also matches A10.
awk -v both="$(worth A1)" -v other="$(worth A10)" 'BEGIN { printf "%.2f\n", both - other }' >answer.txt
