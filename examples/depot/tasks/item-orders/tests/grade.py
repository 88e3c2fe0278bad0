from grading import between, expect_lines, expect_nothing_booked, starting_ledger

shipments = between(starting_ledger().entries, "issue", "2025-01-10", "2025-04-10")

expect_lines("orders.txt", [entry.ref for entry in shipments if entry.sku == "CST-075"])
expect_nothing_booked()
