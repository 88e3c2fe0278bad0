#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def never_borrowed(shed):
    lent = {loan.tool_id for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]}
    return sorted(tool.name for tool in shed.tools.values() if tool.id not in lent)
PYTHON
