from grading import deliveries, expect_booked

expect_booked(deliveries("manifest.csv"))
