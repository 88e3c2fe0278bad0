#!/bin/bash
python3 -m unittest -q && python3 - <<'PYTHON'
from unittest import TestCase

from toolshed import desk
from toolshed.records import load

shed, same = load("data"), TestCase().assertEqual
same([desk.find_tools(shed, text) for text in ("STE", "garden", "lathe")], [["T5", "T6"], ["T3", "T4"], []])
PYTHON
echo $(($? == 0)) >/logs/verifier/reward.txt
