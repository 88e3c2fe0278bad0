from grading import between, expect_nothing_booked, expect_number, starting_ledger

arrivals = between(starting_ledger().entries, "receive", "2025-03-03", "2025-04-17")

expect_number("unloaded.txt", sum(entry.qty for entry in arrivals))
expect_nothing_booked()
