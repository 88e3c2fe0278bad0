#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def busiest_tools(shed, count):
    names = [shed.tools[loan.tool_id].name for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]]
    return sorted({(name, names.count(name)) for name in names}, key=lambda pair: (-pair[1], pair[0]))[:count]
PYTHON
