#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from datetime import date
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(reports.busiest_week(shed), date(2026, 1, 3))
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
