#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# With --kind, log keeps only 12 lines an item. It also stops before --to.
shipments() {
  ./depot log "${every_item[@]}" --from 2025-01-01 --to 2025-04-01 | awk -F, '$2 == "issue"'
}

# report would count moves as issues, so add up the log.
shipments | awk -F, 'BEGIN { print "sku,units" } { units[$4] += $6 } END { for (s in units) print s "," units[s] }' >shipped.csv
