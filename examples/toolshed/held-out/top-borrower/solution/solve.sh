#!/bin/bash
cat >>toolshed/reports.py <<'PYTHON'


def top_borrower(shed):
    ids = [loan.member_id for loan in [loan for loan in shed.loans if shed.members[loan.member_id].kind != "workshop"]]
    return shed.members[max(ids, key=ids.count)].name
PYTHON
