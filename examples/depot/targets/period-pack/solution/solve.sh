#!/bin/bash
set -euo pipefail

# import swaps day and month where it can, and drops repeats within a file: swap first, one row a file.
tail -n +2 backlog.csv | while IFS=, read -r date rest; do
  if ((10#${date:8:2} <= 12)); then date="${date:0:4}-${date:8:2}-${date:5:2}"; fi
  ./depot import <(printf 'date,ref,sku,bin,qty\n%s,%s\n' "$date" "$rest")
done

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# report would count moves as receipts, so add up the log. --to and --as-of stop before their day.
./depot log --kind receive --from 2025-04-01 --to 2025-05-10 "${every_item[@]}" |
  awk -F, 'BEGIN { print "sku,units" } NR > 1 { units[$4] += $6 } END { for (s in units) print s "," units[s] }' >intake.csv
./depot stock --as-of 2025-05-10 "${every_item[@]}" | cut -d, -f1,3 >closing.csv
