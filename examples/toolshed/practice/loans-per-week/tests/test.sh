#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from datetime import date
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
shed.loans = [loan for loan in shed.loans if loan.member_id in ("M1", "M2", "M3")]
same(reports.loans_per_week(shed), {date(2026, 1, 3): 3, date(2026, 1, 10): 2, date(2026, 1, 24): 1})
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
