#!/bin/bash
set -euo pipefail

# With --kind, log keeps only 12 lines an item. It also stops before --to.
./depot log --sku CST-075 --from 2025-01-10 --to 2025-04-11 |
  awk -F, '$2 == "issue" { print $3 }' >orders.txt
