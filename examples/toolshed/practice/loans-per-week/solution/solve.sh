#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def loans_per_week(shed):
    weeks = [date.fromordinal(loan.out.toordinal() - (loan.out.weekday() + 2) % 7) for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]]
    return {week: weeks.count(week) for week in weeks}
PYTHON
