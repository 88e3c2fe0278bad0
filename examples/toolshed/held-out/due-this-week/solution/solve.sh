#!/bin/bash
cat >>toolshed/desk.py <<'PYTHON'


def due_this_week(shed, today):
    start = date.fromordinal(today.toordinal() - (today.weekday() + 2) % 7)
    return sorted(loan.tool_id for loan in shed.loans if not loan.back and 0 <= (loan.due - start).days < 7)
PYTHON
