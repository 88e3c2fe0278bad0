from grading import between, expect_nothing_booked, expect_table, starting_ledger

shipments = between(starting_ledger().entries, "issue", "2025-01-20", "2025-04-22")
recalled = {entry.ref: entry.qty for entry in shipments if entry.sku in ("SEA-310", "GLV-009")}

expect_table("recall.csv", "ref,units", recalled)
expect_nothing_booked()
