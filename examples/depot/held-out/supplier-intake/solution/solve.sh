#!/bin/bash
set -euo pipefail

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# report would count moves as receipts, so add up the log. --to stops before its day.
./depot log --kind receive --from 2025-03-03 --to 2025-04-18 "${every_item[@]}" |
  awk -F, 'NR > 1 { sum += $6 } END { print sum }' >unloaded.txt
