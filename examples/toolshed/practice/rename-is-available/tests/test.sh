#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
import warnings
from unittest import TestCase

from toolshed import desk
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(desk.is_on_shelf(shed, "T1"), True)
with warnings.catch_warnings(record=True) as seen:
    warnings.simplefilter("always")
    getattr(desk, "is_available", lambda *_: None)(shed, "T1")
same([one.category for one in seen], [DeprecationWarning], "The kiosk is deployed apart. A renamed function keeps its old name, which gives a DeprecationWarning.")
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
