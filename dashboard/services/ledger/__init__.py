"""Accounts for every reserved hour."""

from dashboard.services.ledger.booking import record_poll
from dashboard.services.ledger.export import as_csv
from dashboard.services.ledger.incidents import costliest
from dashboard.services.ledger.reading import Tally, account_names, read, sight

__all__ = ["Tally", "account_names", "as_csv", "costliest", "read", "record_poll", "sight"]
