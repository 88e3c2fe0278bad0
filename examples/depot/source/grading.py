"""What the graders share: the pristine inputs under /tests, and checks on what the agent left in /app."""

from __future__ import annotations

import csv
import runpy
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from pathlib import Path

from ledger import STORE_NAME, Entry, Ledger, decode

APP = Path("/app")
TESTS = Path("/tests")
INPUTS = TESTS / "inputs"


class Wrong(Exception):
    """The agent's result is not the expected one."""


def starting_ledger() -> Ledger:
    return decode((INPUTS / STORE_NAME).read_bytes())


def input_rows(name: str) -> list[dict[str, str]]:
    return list(csv.DictReader((INPUTS / name).read_text(encoding="utf-8").splitlines()))


def deliveries(name: str) -> list[Entry]:
    """The entries that a delivery file describes."""
    return [Entry(r["date"], "receive", r["ref"], r["sku"], r["bin"], int(r["qty"])) for r in input_rows(name)]


def between(entries: Iterable[Entry], kind: str, first: str, last: str) -> list[Entry]:
    """The entries of one kind from `first` to `last`, both included."""
    return [entry for entry in entries if entry.kind == kind and first <= entry.date <= last]


def through(entries: Iterable[Entry], last: str) -> list[Entry]:
    return [entry for entry in entries if entry.date <= last]


def units_by_sku(entries: Iterable[Entry]) -> Counter[str]:
    units: Counter[str] = Counter()
    for entry in entries:
        units[entry.sku] += entry.qty
    return units


def value(ledger: Ledger, units: Mapping[str, int]) -> Decimal:
    """What `units` are worth at cost, in euros."""
    return Decimal(sum(qty * ledger.items[sku].cents for sku, qty in units.items())) / 100


def _read(name: str) -> bytes:
    path = APP / name
    if not path.is_file():
        raise Wrong(f"{path} is missing")
    return path.read_bytes()


def _lines(name: str) -> list[str]:
    return [line.strip() for line in _read(name).decode("utf-8-sig").splitlines() if line.strip()]


def _net(entries: Iterable[Entry]) -> dict[Entry, int]:
    totals: Counter[Entry] = Counter()
    for entry in entries:
        totals[entry._replace(qty=0)] += entry.qty
    return {key: qty for key, qty in totals.items() if qty}


def expect_booked(expected: Iterable[Entry]) -> None:
    """The ledger gained `expected` and nothing else. Order is free, and an entry may be booked in parts."""
    before, after = starting_ledger(), decode(_read(STORE_NAME))
    kept = len(before.entries)
    if after._replace(entries=after.entries[:kept]) != before:
        raise Wrong("the ledger's existing records changed")
    if _net(after.entries[kept:]) != _net(expected):
        raise Wrong("the new ledger entries are not the ones asked for")


def expect_nothing_booked() -> None:
    expect_booked([])


def expect_number(name: str, expected: int | Decimal) -> None:
    if [Decimal(line) for line in _lines(name)] != [expected]:
        raise Wrong(f"{name} does not hold the right number")


def expect_lines(name: str, expected: Iterable[str]) -> None:
    """The file holds exactly these lines, in any order."""
    if sorted(_lines(name)) != sorted(expected):
        raise Wrong(f"{name} does not hold the right lines")


def expect_table(name: str, header: str, expected: Mapping[str, int | Decimal]) -> None:
    """The file is a CSV of keys and numbers under `header`. Order is free, and rows of zero are optional."""
    rows = [[cell.strip() for cell in row] for row in csv.reader(_lines(name))]
    if rows[:1] != [header.split(",")]:
        raise Wrong(f"{name} does not start with {header}")
    found = sorted((key, Decimal(number)) for key, number in rows[1:] if Decimal(number))
    if found != sorted((key, number) for key, number in expected.items() if number):
        raise Wrong(f"{name} does not hold the right rows")


def main() -> None:
    """Runs the task's grade.py, and exits 0 only if it raises nothing."""
    try:
        runpy.run_path(str(TESTS / "grade.py"))
    except Wrong as reason:
        sys.exit(f"wrong: {reason}")
    except (OSError, ValueError, ArithmeticError, csv.Error) as error:
        sys.exit(f"wrong: the result cannot be read: {error!r}")
    print("correct")
