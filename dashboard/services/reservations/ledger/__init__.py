"""Accounts for every reserved hour."""

from dashboard.services.reservations.ledger.booking import record_poll
from dashboard.services.reservations.ledger.export import as_csv
from dashboard.services.reservations.ledger.incidents import costliest
from dashboard.services.reservations.ledger.reading import (
    Tally,
    account_names,
    data_freshness,
    read,
)

__all__ = ["Tally", "account_names", "as_csv", "costliest", "data_freshness", "read", "record_poll"]
