from grading import expect_nothing_booked, expect_table, starting_ledger
from ledger import holdings

expect_table("label.csv", "sku,units", holdings(starting_ledger().entries, "C3"))
expect_nothing_booked()
