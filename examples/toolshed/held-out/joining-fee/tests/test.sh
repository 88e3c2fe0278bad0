#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import fees
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same([fees.joining_fee(months) for months in (12, 7, 2)], [2000, 1165, 330])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
