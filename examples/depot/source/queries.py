"""The commands that read the ledger. Each returns CSV rows, header first."""

from __future__ import annotations

from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Sequence

from ledger import Entry, Ledger, euros

LOG_LINES_PER_ITEM = 12

Rows = list[Sequence[object]]


def _item_shown(ledger: Ledger, sku: str, named: list[str] | None) -> bool:
    # Trap `discontinued`: such items appear only when named.
    return sku in named if named else ledger.items[sku].status == "active"


def _in_period(date: str, start: str | None, end: str | None) -> bool:
    # Trap `last-day`: the end is exclusive.
    return (start is None or start <= date) and (end is None or date < end)


def _changes(entry: Entry, wanted_bin: str | None) -> list[int]:
    # Trap `bin-prefix`: A1 also matches A10.
    return [change for code, change in entry.changes() if wanted_bin is None or code.startswith(wanted_bin)]


def _select(ledger: Ledger, args: Namespace) -> list[Entry]:
    matches = (
        entry
        for entry in ledger.entries
        if _item_shown(ledger, entry.sku, args.sku)
        and _in_period(entry.date, args.start, args.end)
        and _changes(entry, args.bin)
    )
    return sorted(matches, key=lambda entry: entry.date)


def items(ledger: Ledger, _args: Namespace) -> Rows:
    rows = [(item.sku, item.name, item.pack, euros(item.cents), item.status) for item in ledger.items.values()]
    return [("sku", "name", "pack", "unit_cost", "status"), *rows]


def bins(ledger: Ledger, _args: Namespace) -> Rows:
    return [("bin", "description"), *ledger.bins.items()]


def stock(ledger: Ledger, args: Namespace) -> Rows:
    units: Counter[str] = Counter()
    for entry in _select(ledger, args):
        units[entry.sku] += sum(_changes(entry, args.bin))
    rows = [
        (sku, ledger.items[sku].name, qty, euros(qty * ledger.items[sku].cents)) for sku, qty in units.items() if qty
    ]
    return [("sku", "name", "units", "value"), *sorted(rows)]


def log(ledger: Ledger, args: Namespace) -> Rows:
    seen: Counter[str] = Counter()
    newest_first = []
    for entry in reversed(_select(ledger, args)):
        if args.kind in (None, entry.kind):
            seen[entry.sku] += 1
            # Trap `log-cap`: with --kind, each item's older matches are dropped.
            if args.kind is None or seen[entry.sku] <= LOG_LINES_PER_ITEM:
                newest_first.append(entry)
    return [("date", "kind", "ref", "sku", "bin", "units", "to_bin"), *reversed(newest_first)]


def report(ledger: Ledger, args: Namespace) -> Rows:
    totals: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for entry in _select(ledger, args):
        # Trap `moves`: the two halves of a move land in `received` and `issued`.
        for change in _changes(entry, args.bin):
            if entry.kind == "adjust":
                totals[entry.sku]["adjusted"] += change
            else:
                totals[entry.sku]["received" if change > 0 else "issued"] += abs(change)
    columns = ("received", "issued", "adjusted")
    return [("sku", *columns), *((sku, *(totals[sku][column] for column in columns)) for sku in sorted(totals))]
