#!/bin/bash
cat >>toolshed/fees.py <<'PYTHON'


_full_late_fee = late_fee


def late_fee(shed, loan, today):
    fee = _full_late_fee(shed, loan, today)
    return fee * 2 // 3 // 5 * 5 if shed.members[loan.member_id].kind == "junior" else fee
PYTHON
