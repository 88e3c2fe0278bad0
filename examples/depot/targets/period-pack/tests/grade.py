from grading import between, deliveries, expect_booked, expect_table, starting_ledger, through, units_by_sku
from ledger import holdings

backlog = deliveries("backlog.csv")
entries = starting_ledger().entries + backlog

expect_booked(backlog)
expect_table("intake.csv", "sku,units", units_by_sku(between(entries, "receive", "2025-04-01", "2025-05-09")))
expect_table("closing.csv", "sku,units", holdings(through(entries, "2025-05-09")))
