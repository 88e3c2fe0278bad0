#!/bin/bash
set -euo pipefail

# log keeps 12 lines an item and stops before --to, so read it in short windows that share their edges.
edges=(2025-{01-10,01-25,02-10,02-25,03-10,03-25,04-11})
shipments() {
  for ((i = 1; i < ${#edges[@]}; i++)); do
    ./depot log --kind issue --sku CST-075 --from "${edges[i - 1]}" --to "${edges[i]}" | tail -n +2
  done
}

shipments | cut -d, -f3 >orders.txt
