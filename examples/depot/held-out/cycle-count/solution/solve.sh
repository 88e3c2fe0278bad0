#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --bin A1 also matches A10, so take A10 off.
contents() {
  awk -F, 'FNR > 1 { units[$1] += (NR == FNR ? $3 : -$3) } END { for (s in units) if (units[s]) print s "," units[s] }' \
    <(./depot stock --bin A1 "${every_item[@]}") \
    <(./depot stock --bin A10 "${every_item[@]}")
}

awk -F, '{ gap[$1] += (NR == FNR ? $2 : -$2) } END { for (s in gap) if (gap[s]) print s, gap[s] }' \
  <(tail -n +2 count.csv) <(contents) |
  while read -r sku change; do
    ./depot adjust "$sku" A1 "$change" --date 2025-05-02 --ref CT-9100
  done
