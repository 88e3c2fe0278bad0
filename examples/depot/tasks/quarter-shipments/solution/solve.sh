#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# log keeps 12 lines an item and stops before --to, so read it in short windows that share their edges.
edges=(2025-{01-01,01-16,02-01,02-16,03-01,03-16,04-01})
shipments() {
  for ((i = 1; i < ${#edges[@]}; i++)); do
    ./depot log --kind issue "${every_item[@]}" --from "${edges[i - 1]}" --to "${edges[i]}" | tail -n +2
  done
}

# report would count moves as issues, so add up the log.
shipments | awk -F, 'BEGIN { print "sku,units" } { units[$4] += $6 } END { for (s in units) print s "," units[s] }' >shipped.csv
