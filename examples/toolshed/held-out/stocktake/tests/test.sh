#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import desk
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same(desk.off_the_shelf(shed), ["Hedge shears", "Jigsaw"])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
