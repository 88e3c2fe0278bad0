from collections import Counter

from grading import expect_booked, input_rows, starting_ledger
from ledger import Entry, holdings

counted = Counter({row["sku"]: int(row["units"]) for row in input_rows("count.csv")})
counted.subtract(holdings(starting_ledger().entries, "A1"))

expect_booked(Entry("2025-05-02", "adjust", "CT-9100", sku, "A1", change) for sku, change in counted.items())
