#!/bin/bash
cat >>toolshed/fees.py <<'PYTHON'


def damage_charge(tool, percent):
    return tool.deposit * percent // 100 // 5 * 5
PYTHON
