#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def days_borrowed(shed, member_id):
    return sum((loan.back - loan.out).days + 1 for loan in shed.loans if loan.member_id == member_id and loan.back)
PYTHON
