"""The ledger as CSV: a row for each month, reservation, part, cause and rate."""

from __future__ import annotations

import csv
import io

from capacity.analysis.ledger import Amount, part_and_cause
from capacity.reports.spreadsheets import inert
from dashboard.services.reservations.ledger.reading import Tally, account_names

COLUMNS = (
    *("month", "account_id", "account_name", "region", "reservation_id", "instance_type"),
    *("part", "cause", "hours", "gpu_hours", "usd", "usd_per_hour", "rate", "estimate"),
)


def as_csv(tally: Tally, tag: str = "") -> str:
    """Grouping by a tag splits the rows, and adds two columns at the end."""
    names, file = account_names(), io.StringIO()
    writer = csv.writer(file)
    writer.writerow((*COLUMNS, "tag_key", "tag_value") if tag else COLUMNS)
    for line in sorted(
        tally.lines, key=lambda x: (x.month, x.booking.account_id, x.booking.aws_id, x.tag_value)
    ):
        booking, rate = line.booking, line.rate
        account = (booking.account_id, names.get(booking.account_id, ""))
        about = (f"{line.month:%Y-%m}", *account, booking.region, booking.aws_id)
        for key, slot_seconds in sorted(line.slot_seconds.items()):
            amount = Amount()
            amount.add(slot_seconds, booking.gpus_per_node, rate)
            hours = (f"{amount.hours:.4f}", f"{amount.gpu_hours:.4f}")
            money = ("", "", "unknown", "")
            if rate:
                usd = (f"{amount.priced_usd:.2f}", f"{rate.usd_per_hour:.5f}")
                money = (*usd, rate.source, "yes" if rate.estimate else "no")
            cells = (*about, booking.instance_type, *part_and_cause(key), *hours, *money)
            writer.writerow(map(inert, (*cells, tag, line.tag_value) if tag else cells))
    return file.getvalue()
