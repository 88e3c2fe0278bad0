#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(reports.busiest_tools(shed, 2), [("Cordless drill", 3), ("Hedge shears", 2)], "A loan to a workshop account is a repair. It counts in no figure about borrowing.")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
