#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import reports
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(reports.never_borrowed(shed), ["Wallpaper steamer"])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
