#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# With --kind, log keeps only 12 lines an item. It also stops before --to.
./depot log "${every_item[@]}" --from 2025-02-01 --to 2025-04-01 |
  awk -F, 'BEGIN { print "bin,picks" } $2 == "issue" { picks[$5]++ } END { for (b in picks) print b "," picks[b] }' >picks.csv
