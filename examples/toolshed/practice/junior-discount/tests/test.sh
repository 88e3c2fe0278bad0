#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from datetime import date
from unittest import TestCase

from toolshed import fees
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(fees.late_fee(shed, shed.loans[1], date(2026, 2, 1)), 200)
same(fees.late_fee(shed, shed.loans[5], date(2026, 2, 1)), 230, "The desk could not take that amount in cash.")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
