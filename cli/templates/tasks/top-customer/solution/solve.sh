#!/bin/bash
# The reference solution, which `rsi run --agent oracle` runs.
python3 - >/app/answer.txt <<'END'
import collections, csv

totals = collections.Counter()
for row in csv.DictReader(open("orders.csv")):
    totals[row["customer"]] += int(row["cents"])
print(totals.most_common(1)[0][0])
END
