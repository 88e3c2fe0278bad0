from grading import deliveries, expect_booked
from ledger import Entry

late = Entry("2025-05-21", "receive", "DN-8140", "GLV-009", "B4", 48)

expect_booked([*deliveries("deliveries.csv"), late])
