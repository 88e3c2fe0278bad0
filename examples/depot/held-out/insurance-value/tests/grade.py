from grading import expect_nothing_booked, expect_number, starting_ledger, through, value
from ledger import holdings

ledger = starting_ledger()

expect_number("insured.txt", value(ledger, holdings(through(ledger.entries, "2025-02-28"))))
expect_nothing_booked()
