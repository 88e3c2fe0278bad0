#!/bin/bash
set -euo pipefail

# receive counts packs, and TAP-050 comes in sixes. issue counts units.
./depot receive TAP-050 A2 4 --date 2025-05-08 --ref DN-8510
./depot issue TAP-050 A2 10 --date 2025-05-08 --ref SO-8511
