"""Invents four months of warehouse history from a seed."""

from __future__ import annotations

import datetime
import random
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

from ledger import Entry, Item, Ledger

T = TypeVar("T")

FIRST_DAY = datetime.date(2025, 1, 1)
DAYS = 120
ENTRIES_PER_DAY = 7
BINS_PER_ITEM = 4
KIND_MIX = ["issue"] * 13 + ["receive"] * 3 + ["move"] * 3 + ["adjust"]
REF_PREFIXES = {"receive": "DN", "issue": "SO", "move": "MV", "adjust": "CT"}

BINS = {
    "A1": "floor rack",
    "A2": "floor rack",
    "A10": "high rack",
    "B2": "shelving",
    "B4": "shelving",
    "B20": "mezzanine",
    "C3": "pallet bay",
    "C31": "pallet bay",
    "D5": "overflow",
}
ITEMS = [
    Item("BLT-008", "Hex bolt M8", 20, 18, "active"),
    Item("BRK-090", "Angle bracket", 10, 135, "active"),
    Item("CBL-300", "Cable tie 300 mm", 25, 7, "active"),
    Item("CLP-022", "Pipe clip 22 mm", 10, 42, "discontinued"),
    Item("CST-075", "Swivel castor", 4, 615, "active"),
    Item("DRL-006", "Drill bit 6 mm", 5, 289, "active"),
    Item("FLT-110", "Dust filter", 6, 470, "discontinued"),
    Item("GLV-009", "Work gloves", 12, 325, "active"),
    Item("HNG-100", "Butt hinge", 2, 248, "active"),
    Item("LMP-018", "Inspection lamp", 1, 1890, "active"),
    Item("LVL-600", "Spirit level", 1, 1245, "active"),
    Item("PAD-040", "Brass padlock", 6, 780, "discontinued"),
    Item("SEA-310", "Silicone sealant", 12, 399, "active"),
    Item("TAP-050", "Duct tape", 6, 356, "active"),
]


class _Warehouse:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        self._held: Counter[tuple[str, str]] = Counter()
        self._serial = self._pick(range(1000, 4000))
        self._homes = {item.sku: self._pick_bins() for item in ITEMS}
        self.entries: list[Entry] = []

    def _pick(self, options: Sequence[T]) -> T:
        # random() is the only method whose sequence Python keeps the same across versions.
        return options[int(self._random.random() * len(options))]

    def _pick_bins(self) -> list[str]:
        return sorted(BINS, key=lambda _: self._random.random())[:BINS_PER_ITEM]

    def _book(self, date: str, kind: str, sku: str, code: str, qty: int, to_bin: str = "") -> None:
        """Adds the entry unless it would overdraw a bin."""
        self._serial += self._pick(range(1, 5))
        entry = Entry(date, kind, f"{REF_PREFIXES[kind]}-{self._serial}", sku, code, qty, to_bin)
        if all(self._held[sku, place] + change >= 0 for place, change in entry.changes()):
            self.entries.append(entry)
            for place, change in entry.changes():
                self._held[sku, place] += change

    def stock_up(self, date: str) -> None:
        for item in ITEMS:
            for code in self._homes[item.sku]:
                self._book(date, "receive", item.sku, code, self._pick(range(100, 200)) // item.pack * item.pack)

    def trade(self, date: str) -> None:
        item, kind = self._pick(ITEMS), self._pick(KIND_MIX)
        code = self._pick(self._homes[item.sku])
        if kind == "issue":
            self._book(date, kind, item.sku, code, self._pick(range(1, 19)))
        elif kind == "move":
            to_bin = self._pick([other for other in self._homes[item.sku] if other != code])
            self._book(date, kind, item.sku, code, self._pick(range(4, 25)), to_bin)
        elif kind == "adjust":
            self._book(date, kind, item.sku, code, self._pick([-4, -3, -2, -1, 1, 2]))
        elif item.status == "active":
            self._book(date, kind, item.sku, code, self._pick(range(25, 70)) // item.pack * item.pack)


def invent(seed: int) -> Ledger:
    warehouse = _Warehouse(seed)
    warehouse.stock_up(FIRST_DAY.isoformat())
    for offset in range(1, DAYS):
        for _ in range(ENTRIES_PER_DAY):
            warehouse.trade((FIRST_DAY + datetime.timedelta(days=offset)).isoformat())
    return Ledger({item.sku: item for item in ITEMS}, dict(BINS), warehouse.entries)
