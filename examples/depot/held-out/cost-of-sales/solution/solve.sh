#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# log keeps 12 lines an item and stops before --to, so read it in short windows that share their edges.
edges=(2025-{02-01,02-16,03-01,03-16,04-01,04-16,05-01})
shipments() {
  for ((i = 1; i < ${#edges[@]}; i++)); do
    ./depot log --kind issue "${every_item[@]}" --from "${edges[i - 1]}" --to "${edges[i]}" | tail -n +2
  done
}

# report would count moves as issues, so add up the log.
awk -F, '
  NR == FNR { cost[$1] = $4; next }
  { euros[substr($1, 1, 7)] += $6 * cost[$4] }
  END { print "month,euros"; for (month in euros) printf "%s,%.2f\n", month, euros[month] }
' <(./depot items) <(shipments) >cogs.csv
