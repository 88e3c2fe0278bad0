"""The `depot` command line: parses arguments, opens the store and runs one command."""

from __future__ import annotations

import csv
import signal
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

import bookings
import fields
import queries
from ledger import KINDS, STORE_NAME, decode, encode


def _add_filters(parser: ArgumentParser) -> None:
    parser.add_argument("--sku", action="append", help="only this item (may be repeated)")
    parser.add_argument("--bin", help="filter by bin")


def _add_period(parser: ArgumentParser) -> None:
    parser.add_argument("--from", dest="start", metavar="DATE", type=fields.date, help="start of the period")
    parser.add_argument("--to", dest="end", metavar="DATE", type=fields.date, help="end of the period")


def _add_booking(parser: ArgumentParser) -> None:
    parser.add_argument("item", metavar="SKU")
    parser.add_argument("place", metavar="BIN")
    parser.add_argument("--date", required=True, type=fields.date, help="date of the entry, such as 2025-01-31")
    parser.add_argument("--ref", required=True, type=fields.reference, help="paperwork reference")


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="depot", description="The warehouse stock ledger. Dates look like 2025-01-31.")
    parser.set_defaults(query=None, sku=None, bin=None, start=None)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, summary: str, **action: object) -> ArgumentParser:
        subparser = commands.add_parser(name, help=summary, description=summary)
        subparser.set_defaults(**action)
        return subparser

    command("items", "list the catalogue", query=queries.items)
    command("bins", "list the bins", query=queries.bins)

    stock = command("stock", "show stock on hand and its value", query=queries.stock)
    _add_filters(stock)
    stock.add_argument("--as-of", dest="end", metavar="DATE", type=fields.date, help="stock as of this date")

    log = command("log", "show ledger entries", query=queries.log)
    _add_filters(log)
    _add_period(log)
    log.add_argument("--kind", choices=KINDS, help="only this kind of entry")

    report = command("report", "total the units received, issued and adjusted per item", query=queries.report)
    _add_filters(report)
    _add_period(report)

    import_file = command("import", "book the deliveries in a CSV file", booking=bookings.import_file)
    import_file.add_argument("file", metavar="FILE", help=f"columns: {','.join(bookings.IMPORT_COLUMNS)}")

    receive = command("receive", "book one delivery from a supplier", booking=bookings.receive)
    issue = command("issue", "book one shipment to a customer", booking=bookings.issue)
    move = command("move", "move goods from BIN to TO_BIN", booking=bookings.move)
    adjust = command("adjust", "correct the stock in a bin", booking=bookings.adjust)
    for booking in (receive, issue, move, adjust):
        _add_booking(booking)
    move.add_argument("destination", metavar="TO_BIN")
    for booking in (receive, issue, move):
        booking.add_argument("qty", metavar="QTY", type=fields.quantity, help="quantity")
    adjust.add_argument("change", metavar="CHANGE", type=int, help="quantity to add, or to take off if negative")
    return parser


def _run(args: Namespace, store: Path) -> None:
    ledger = decode(store.read_bytes())
    if args.query:
        for sku in args.sku or []:
            fields.require_item(ledger, sku)
        if args.bin is not None:
            fields.require_bin(ledger, args.bin)
        csv.writer(sys.stdout, lineterminator="\n").writerows(args.query(ledger, args))
    else:
        confirmation = args.booking(ledger, args)
        draft = store.with_suffix(".tmp")
        draft.write_bytes(encode(ledger))
        draft.replace(store)
        print(confirmation)


def main() -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    args = _parser().parse_args()
    try:
        _run(args, Path(sys.argv[0]).resolve().with_name(STORE_NAME))
    except (OSError, ValueError, csv.Error) as error:
        sys.exit(f"depot: {error}")
