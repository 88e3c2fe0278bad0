from grading import deliveries, expect_booked, expect_number, starting_ledger, through
from ledger import holdings

arrivals = deliveries("arrivals.csv")
in_bin = holdings(through(starting_ledger().entries + arrivals, "2025-05-07"), "B2")

expect_booked(arrivals)
expect_number("load.txt", sum(in_bin.values()))
