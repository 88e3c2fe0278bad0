#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --as-of stops before its day, so ask for the next one.
echo sku,short >shortfall.csv
awk -F, 'FNR == 1 { next } NR == FNR { held[$1] = $3; next } $2 > held[$1] { print $1 "," $2 - held[$1] }' \
  <(./depot stock --as-of 2025-04-16 "${every_item[@]}") minimums.csv >>shortfall.csv
