from grading import expect_booked
from ledger import Entry

expect_booked(
    [
        Entry("2025-05-08", "receive", "DN-8510", "TAP-050", "A2", 24),
        Entry("2025-05-08", "issue", "SO-8511", "TAP-050", "A2", 10),
    ]
)
