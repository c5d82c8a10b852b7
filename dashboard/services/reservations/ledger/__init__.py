"""Accounts for every reserved hour."""

from dashboard.services.reservations.ledger.bars import Bars, over_time
from dashboard.services.reservations.ledger.booking import record_poll
from dashboard.services.reservations.ledger.export import as_csv
from dashboard.services.reservations.ledger.incidents import costliest
from dashboard.services.reservations.ledger.reading import (
    Tally,
    account_names,
    choices,
    data_freshness,
    has_gaps,
    read,
    search,
)
from dashboard.services.reservations.ledger.tags import tag_keys

__all__ = [
    "Bars",
    "Tally",
    "account_names",
    "as_csv",
    "choices",
    "costliest",
    "data_freshness",
    "has_gaps",
    "over_time",
    "read",
    "record_poll",
    "search",
    "tag_keys",
]
