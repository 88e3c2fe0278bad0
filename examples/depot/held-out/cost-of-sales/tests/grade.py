from grading import between, expect_nothing_booked, expect_table, starting_ledger, units_by_sku, value

ledger = starting_ledger()
cost = {
    month: value(ledger, units_by_sku(between(ledger.entries, "issue", f"{month}-01", f"{month}-31")))
    for month in ("2025-02", "2025-03", "2025-04")
}

expect_table("cogs.csv", "month,euros", cost)
expect_nothing_booked()
