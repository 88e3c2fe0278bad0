#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def busiest_week(shed):
    weeks = sorted(date.fromordinal(loan.out.toordinal() - (loan.out.weekday() + 2) % 7) for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"])
    return max(weeks, key=weeks.count)
PYTHON
