#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# With --kind, log keeps only 12 lines an item. It also stops before --to.
shipments() {
  ./depot log "${every_item[@]}" --from 2025-02-01 --to 2025-05-01 | awk -F, '$2 == "issue"'
}

# report would count moves as issues, so add up the log.
awk -F, '
  NR == FNR { cost[$1] = $4; next }
  { euros[substr($1, 1, 7)] += $6 * cost[$4] }
  END { print "month,euros"; for (month in euros) printf "%s,%.2f\n", month, euros[month] }
' <(./depot items) <(shipments) >cogs.csv
