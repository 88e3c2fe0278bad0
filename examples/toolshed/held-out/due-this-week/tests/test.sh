#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from datetime import date
from unittest import TestCase

from toolshed import desk
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same([desk.due_this_week(shed, day) for day in (date(2026, 1, 28), date(2026, 2, 3))], [[], ["T3"]])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
