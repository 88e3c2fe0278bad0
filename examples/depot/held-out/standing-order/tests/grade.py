import datetime

from grading import expect_booked
from ledger import Entry

days = [datetime.date(2025, 5, day) for day in range(1, 32)]
tuesdays = [day.isoformat() for day in days if day.isoweekday() == 2]

expect_booked(Entry(date, "receive", "ST-2205", "BRK-090", "C31", 40) for date in tuesdays)
