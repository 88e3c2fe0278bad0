#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def loans_per_category(shed):
    lent = [shed.tools[loan.tool_id].category for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]]
    return {tool.category: lent.count(tool.category) for tool in shed.tools.values()}
PYTHON
