#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(reports.loans_per_category(shed), {"power": 4, "garden": 3, "decorating": 1})
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
