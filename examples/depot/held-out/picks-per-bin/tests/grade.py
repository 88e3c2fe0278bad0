from collections import Counter

from grading import between, expect_nothing_booked, expect_table, starting_ledger

shipments = between(starting_ledger().entries, "issue", "2025-02-01", "2025-03-31")

expect_table("picks.csv", "bin,picks", Counter(entry.bin for entry in shipments))
expect_nothing_booked()
