#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same([reports.days_borrowed(shed, member) for member in ("M1", "M3")], [13, 13])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
