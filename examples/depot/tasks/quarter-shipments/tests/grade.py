from grading import between, expect_nothing_booked, expect_table, starting_ledger, units_by_sku

shipments = between(starting_ledger().entries, "issue", "2025-01-01", "2025-03-31")

expect_table("shipped.csv", "sku,units", units_by_sku(shipments))
expect_nothing_booked()
