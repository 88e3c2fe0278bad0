"""Checks on the values an operator supplies. Each raises ValueError with a message fit to print."""

from __future__ import annotations

import datetime
import re

from ledger import Ledger


def date(text: str) -> str:
    if not re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", text):
        raise ValueError(f"expected a date such as 2025-01-31, got {text!r}")
    return datetime.date.fromisoformat(text).isoformat()


def quantity(text: str) -> int:
    if not re.fullmatch(r"[0-9]+", text) or int(text) == 0:
        raise ValueError(f"expected a whole number above zero, got {text!r}")
    return int(text)


def reference(text: str) -> str:
    if not text.strip():
        raise ValueError("the reference is empty")
    return text.strip()


def require_item(ledger: Ledger, sku: str) -> None:
    if sku not in ledger.items:
        raise ValueError(f"unknown item {sku!r}")


def require_bin(ledger: Ledger, code: str) -> None:
    if code not in ledger.bins:
        raise ValueError(f"unknown bin {code!r}")
