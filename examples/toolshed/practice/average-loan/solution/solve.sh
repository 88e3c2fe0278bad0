#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def average_loan_days(shed, category):
    loans = [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]
    days = [(one.back - one.out).days + 1 for one in loans if one.back and shed.tools[one.tool_id].category == category]
    return sum(days) / len(days) if days else None
PYTHON
