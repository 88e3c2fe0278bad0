#!/bin/bash
cat >>toolshed/desk.py <<'PYTHON'


def off_the_shelf(shed):
    return sorted(shed.tools[loan.tool_id].name for loan in shed.loans if not loan.back)
PYTHON
