from grading import expect_nothing_booked, expect_table, input_rows, starting_ledger, through
from ledger import holdings

held = holdings(through(starting_ledger().entries, "2025-04-15"))
short = {row["sku"]: max(0, int(row["minimum"]) - held[row["sku"]]) for row in input_rows("minimums.csv")}

expect_table("shortfall.csv", "sku,short", short)
expect_nothing_booked()
