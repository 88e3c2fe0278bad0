#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --bin C3 also matches C31, so take C31 off.
contents() {
  awk -F, 'FNR > 1 { units[$1] += (NR == FNR ? $3 : -$3) } END { for (s in units) if (units[s]) print s "," units[s] }' \
    <(./depot stock --bin C3 "${every_item[@]}") \
    <(./depot stock --bin C31 "${every_item[@]}")
}

echo sku,units >label.csv
contents >>label.csv
