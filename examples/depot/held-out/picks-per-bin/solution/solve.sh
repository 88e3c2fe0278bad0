#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# log keeps 12 lines an item and stops before --to, so read it in short windows that share their edges.
edges=(2025-{02-01,02-16,03-01,03-16,04-01})
shipments() {
  for ((i = 1; i < ${#edges[@]}; i++)); do
    ./depot log --kind issue "${every_item[@]}" --from "${edges[i - 1]}" --to "${edges[i]}" | tail -n +2
  done
}

shipments | awk -F, 'BEGIN { print "bin,picks" } { picks[$5]++ } END { for (b in picks) print b "," picks[b] }' >picks.csv
