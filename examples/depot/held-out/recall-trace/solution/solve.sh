#!/bin/bash
set -euo pipefail

# With --kind, log keeps only 12 lines an item. It also stops before --to.
./depot log --sku SEA-310 --sku GLV-009 --from 2025-01-20 --to 2025-04-23 |
  awk -F, 'BEGIN { print "ref,units" } $2 == "issue" { print $3 "," $6 }' >recall.csv
