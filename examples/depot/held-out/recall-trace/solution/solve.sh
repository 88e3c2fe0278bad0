#!/bin/bash
set -euo pipefail

# log keeps 12 lines an item and stops before --to, so read it in short windows that share their edges.
edges=(2025-{01-20,02-05,02-20,03-05,03-20,04-05,04-23})
shipments() {
  for ((i = 1; i < ${#edges[@]}; i++)); do
    ./depot log --kind issue --sku SEA-310 --sku GLV-009 --from "${edges[i - 1]}" --to "${edges[i]}" | tail -n +2
  done
}

echo ref,units >recall.csv
shipments | cut -d, -f3,6 >>recall.csv
