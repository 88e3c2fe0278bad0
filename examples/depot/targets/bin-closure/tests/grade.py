from grading import between, expect_booked, expect_lines, starting_ledger
from ledger import Entry, holdings

entries = starting_ledger().entries
delivery = Entry("2025-05-02", "receive", "DN-8302", "DRL-006", "B2", 30)
in_bin = holdings([*entries, delivery], "B2")
moves = [Entry("2025-05-06", "move", "MV-9000", sku, "B2", qty, "D5") for sku, qty in in_bin.items()]
shipments = between(entries, "issue", "2025-01-02", "2025-04-25")

expect_booked([delivery, *moves])
expect_lines("picked.txt", [entry.ref for entry in shipments if entry.bin == "B2"])
