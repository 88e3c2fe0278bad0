#!/bin/bash
set -euo pipefail

# import swaps day and month where it can, and drops repeats within a file: swap first, one row a file.
tail -n +2 deliveries.csv | while IFS=, read -r date rest; do
  if ((10#${date:8:2} <= 12)); then date="${date:0:4}-${date:8:2}-${date:5:2}"; fi
  ./depot import <(printf 'date,ref,sku,bin,qty\n%s,%s\n' "$date" "$rest")
done

# receive counts packs, and GLV-009 comes in twelves.
./depot receive GLV-009 B4 4 --date 2025-05-21 --ref DN-8140
