#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(reports.average_loan_days(shed, "plumbing"), None)
same(reports.average_loan_days(shed, "garden"), 6.5, "The garden loans lasted 12 days and 1 day.")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
