#!/bin/bash
set -euo pipefail

# receive counts packs, and DRL-006 comes in fives.
./depot receive DRL-006 B2 6 --date 2025-05-02 --ref DN-8302

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --bin B2 also matches B20, so take B20 off.
contents() {
  awk -F, 'FNR > 1 { units[$1] += (NR == FNR ? $3 : -$3) } END { for (s in units) if (units[s]) print s "," units[s] }' \
    <(./depot stock --bin B2 "${every_item[@]}") \
    <(./depot stock --bin B20 "${every_item[@]}")
}
contents | while IFS=, read -r sku units; do
  ./depot move "$sku" B2 D5 "$units" --date 2025-05-06 --ref MV-9000
done

# With --kind, log keeps only 12 lines an item. It also stops before --to.
./depot log --bin B2 "${every_item[@]}" --from 2025-01-02 --to 2025-04-26 |
  awk -F, '$2 == "issue" && $5 == "B2" { print $3 }' >picked.txt
