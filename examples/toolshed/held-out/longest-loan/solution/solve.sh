#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def longest_loan(shed):
    loan = max((one for one in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"] if one.back), key=lambda one: one.back - one.out)
    return shed.tools[loan.tool_id].name, (loan.back - loan.out).days + 1
PYTHON
