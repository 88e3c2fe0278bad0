from grading import expect_nothing_booked, expect_number, starting_ledger, through, value
from ledger import holdings

ledger = starting_ledger()
in_bin = holdings(through(ledger.entries, "2025-03-14"), "A1")

expect_number("answer.txt", value(ledger, in_bin))
expect_nothing_booked()
