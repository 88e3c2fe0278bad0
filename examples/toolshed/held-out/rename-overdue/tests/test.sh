#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
import warnings
from datetime import date
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same, today = load("data"), TestCase().assertEqual, date(2026, 6, 1)
same(len(reports.late_loans(shed, today)), sum(loan.back is None for loan in shed.loans))
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    getattr(reports, "overdue", lambda *_: None)(shed, today)
same([one.category for one in seen], [DeprecationWarning], "Calling reports.overdue gave no warning.")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
