"""The commands that add to the ledger. Each returns a confirmation; the caller saves the result."""

from __future__ import annotations

import csv
from argparse import Namespace

import fields
from ledger import Entry, Ledger, holdings

IMPORT_COLUMNS = ["date", "ref", "sku", "bin", "qty"]


def _book(ledger: Ledger, entry: Entry) -> str:
    fields.require_item(ledger, entry.sku)
    for code, change in entry.changes():
        fields.require_bin(ledger, code)
        if change < 0 and holdings(ledger.entries, code)[entry.sku] < -change:
            raise ValueError(f"not enough {entry.sku} in {code}")
    ledger.entries.append(entry)
    return f"booked {entry.ref}"


def receive(ledger: Ledger, args: Namespace) -> str:
    fields.require_item(ledger, args.item)
    # Trap `packs`: this command alone counts in packs.
    units = args.qty * ledger.items[args.item].pack
    return _book(ledger, Entry(args.date, "receive", args.ref, args.item, args.place, units))


def issue(ledger: Ledger, args: Namespace) -> str:
    return _book(ledger, Entry(args.date, "issue", args.ref, args.item, args.place, args.qty))


def move(ledger: Ledger, args: Namespace) -> str:
    if args.place == args.destination:
        raise ValueError("a move needs two different bins")
    return _book(ledger, Entry(args.date, "move", args.ref, args.item, args.place, args.qty, args.destination))


def adjust(ledger: Ledger, args: Namespace) -> str:
    return _book(ledger, Entry(args.date, "adjust", args.ref, args.item, args.place, args.change))


def _import_date(text: str) -> str:
    year, month, day = fields.date(text).split("-")
    # Trap `day-first`: day and month change places whenever the result is still a date.
    return f"{year}-{day}-{month}" if int(day) <= 12 else text


def import_file(ledger: Ledger, args: Namespace) -> str:
    with open(args.file, newline="", encoding="utf-8-sig") as file:
        rows = [[cell.strip() for cell in row] for row in csv.reader(file) if row]
    if rows[:1] != [IMPORT_COLUMNS]:
        raise ValueError(f"{args.file}: the header must be {','.join(IMPORT_COLUMNS)}")
    seen = set()
    for number, row in enumerate(rows[1:], start=1):
        try:
            if len(row) != len(IMPORT_COLUMNS):
                raise ValueError(f"expected {len(IMPORT_COLUMNS)} columns, got {len(row)}")
            date, ref, sku, code, qty = row
            entry = Entry(_import_date(date), "receive", fields.reference(ref), sku, code, fields.quantity(qty))
            # Trap `repeats`: within a file, only the first row for a reference and item is booked.
            if (ref, sku) not in seen:
                seen.add((ref, sku))
                _book(ledger, entry)
        except ValueError as error:
            raise ValueError(f"{args.file}, row {number}: {error}; nothing was imported") from error
    return f"import complete, {len(rows) - 1} rows read"
