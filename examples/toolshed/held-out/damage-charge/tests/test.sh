#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import fees
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same([fees.damage_charge(shed.tools[id], 15) for id in ("T1", "T2", "T6")], [375, 295, 255])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
