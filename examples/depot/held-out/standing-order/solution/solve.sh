#!/bin/bash
set -euo pipefail

# receive counts packs, and BRK-090 comes in tens. import would drop the repeated reference.
for day in 06 13 20 27; do
  ./depot receive BRK-090 C31 4 --date "2025-05-$day" --ref ST-2205
done
