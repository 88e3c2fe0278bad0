#!/bin/bash
cat >>toolshed/fees.py <<'PYTHON'


def joining_fee(months_left):
    return YEARLY_FEE * months_left // 12 // 5 * 5
PYTHON
