"""The ledger's records and its file format, shared by the tool, the graders and the build."""

from __future__ import annotations

import json
import zlib
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

STORE_NAME = "depot.store"
MAGIC = b"DPT\x00\x01"
KINDS = ("receive", "issue", "move", "adjust")


class Item(NamedTuple):
    sku: str
    name: str
    pack: int
    cents: int
    status: str


class Entry(NamedTuple):
    """One booking, in units. Only an adjustment's `qty` has a sign, and only a move has a `to_bin`."""

    date: str
    kind: str
    ref: str
    sku: str
    bin: str
    qty: int
    to_bin: str = ""

    def changes(self) -> list[tuple[str, int]]:
        """The bins this entry touches, each with its change in units."""
        if self.kind == "move":
            return [(self.bin, -self.qty), (self.to_bin, self.qty)]
        return [(self.bin, -self.qty if self.kind == "issue" else self.qty)]


class Ledger(NamedTuple):
    items: dict[str, Item]
    bins: dict[str, str]
    entries: list[Entry]


def holdings(entries: Iterable[Entry], only_bin: str | None = None) -> Counter[str]:
    """Units per SKU after `entries`, in one bin or in the whole warehouse."""
    units: Counter[str] = Counter()
    for entry in entries:
        for code, change in entry.changes():
            if only_bin in (None, code):
                units[entry.sku] += change
    return units


def euros(cents: int) -> str:
    return f"{cents / 100:.2f}"


def encode(ledger: Ledger) -> bytes:
    document = [list(ledger.items.values()), ledger.bins, ledger.entries]
    return MAGIC + zlib.compress(json.dumps(document, separators=(",", ":")).encode(), 9)


def decode(data: bytes) -> Ledger:
    """Raises ValueError if `data` is not a store."""
    if not data.startswith(MAGIC):
        raise ValueError("not a depot store")
    try:
        items, bins, entries = json.loads(zlib.decompress(data[len(MAGIC) :]))
        return Ledger({row[0]: Item(*row) for row in items}, bins, [Entry(*row) for row in entries])
    except (zlib.error, TypeError, ValueError) as error:
        raise ValueError("the store is damaged") from error
