#!/bin/bash
set -euo pipefail

# import swaps day and month where it can, and drops repeats within a file: swap first, one row a file.
tail -n +2 arrivals.csv | while IFS=, read -r date rest; do
  if ((10#${date:8:2} <= 12)); then date="${date:0:4}-${date:8:2}-${date:5:2}"; fi
  ./depot import <(printf 'date,ref,sku,bin,qty\n%s,%s\n' "$date" "$rest")
done

# Discontinued items are shown only when named.
mapfile -t every_item < <(./depot items | awk -F, 'NR > 1 { print "--sku=" $1 }')

# --as-of stops before its day, so ask for the next one.
pieces() {
  ./depot stock --bin "$1" --as-of 2025-05-08 "${every_item[@]}" | awk -F, 'NR > 1 { sum += $3 } END { print sum }'
}

# --bin B2 also matches B20.
echo $(($(pieces B2) - $(pieces B20))) >load.txt
