"""Will it launch? The preflight check of a stored pool, on the data of its latest poll."""

from __future__ import annotations

from dataclasses import dataclass, replace
from datetime import datetime

from capacity.analysis.preflight import Preflight, preflight
from capacity.analysis.preflight.offers import Offers
from capacity.collect.aws.offers import read_offers
from capacity.rules import RULES
from capacity.wording import utc
from dashboard.models import Pool, Source
from dashboard.services.polling import snapshots, storing


@dataclass(frozen=True)
class Checked:
    answer: Preflight
    offers: Offers | None


def can_ask_aws(row: Pool) -> bool:
    return row.scope.source.kind == Source.Kind.AWS


def check(
    row: Pool, count: int | None, when: datetime | None, now: datetime, ask_aws: bool = False
) -> Checked | None:
    """None if the latest poll does not show the pool. Only `ask_aws` calls AWS."""
    scope = row.scope
    if (snapshot := snapshots.latest(scope)) is None:
        return None
    storing.recall(scope, snapshot)
    if (pool := next((p for p in snapshot.pools if p.live and p.name == row.name), None)) is None:
        return None
    answer = preflight(RULES, snapshot, pool, count, when)
    if scope.is_stale(now):
        old = f"The data is from {utc(snapshot.at)}, and may no longer hold."
        answer = replace(answer, not_checked=(old, *answer.not_checked))
    asks = ask_aws and can_ask_aws(row)
    return Checked(answer, read_offers(scope.source.access, snapshot, answer) if asks else None)
