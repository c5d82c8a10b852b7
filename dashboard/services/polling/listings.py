"""The poll of a listing scope: an Organization's accounts, or an account's enabled regions."""

from __future__ import annotations

import time
from collections.abc import Callable
from functools import partial

from django.db import transaction
from django.utils import timezone

from capacity.aws_calls import REGIONS
from capacity.collect.aws import discovery
from capacity.collect.aws.discovery import Listing
from capacity.core.coverage import Coverage, ResourceType, Status
from dashboard.models import PollRun, Scope, Source
from dashboard.services.polling import claims
from dashboard.services.polling.storing import readings
from dashboard.services.sources import organizations, scopes
from dashboard.stored import to_json

Found = tuple[Listing, Callable[[], None] | None]  # with the change that it calls for


def poll(scope: Scope, claim: claims.Claim, started: float) -> PollRun:
    source = scope.source
    home = discovery.home_region(source.access, source.wanted_regions)
    listing, change = (_accounts if scope.region == Scope.ACCOUNTS else _regions)(source, home)
    with transaction.atomic():
        claim.confirm()
        if change:
            source.refresh_from_db()
            source.account_id = source.account_id or listing.account or ""
            source.save(update_fields=["account_id"])
            change()
        return record(scope, claim, listing.coverage, started)


def _accounts(source: Source, home: str) -> Found:
    watched = set(source.members.values_list("account_id", flat=True))
    listing = discovery.list_accounts(source.access, home, watched)
    if not (listing.accounts and listing.account):
        return listing, None
    lister = organizations.access_to_lister(source, listing.account, home)
    return listing, partial(organizations.follow, source, listing.accounts, home, lister)


def _regions(source: Source, home: str) -> Found:
    listing = discovery.list_regions(source.access, home)
    return listing, partial(_follow, source, listing, home) if listing.account else None


def _follow(source: Source, listing: Listing, home: str) -> None:
    everywhere, enabled = source.wanted_regions == [Source.ALL_REGIONS], listing.regions
    watched = scopes.wanted_by(source).exclude(region=Scope.REGIONS)
    if enabled:
        for scope in watched.exclude(region__in=enabled):
            reason = f"{scope.region} is not enabled for account {source.account_id}."
            scopes.unwatch([scope], reason)
        scopes.watch(source, [r for r in enabled if everywhere or r in source.wanted_regions])
    elif listing.coverage[REGIONS.kind].status is Status.DENIED or not watched.exists():
        # A role made for an earlier release cannot list regions. A passing fault changes nothing.
        scopes.watch(
            source, discovery.always_enabled(home) if everywhere else source.wanted_regions
        )


def record(scope: Scope, claim: claims.Claim, coverage: Coverage, started: float) -> PollRun:
    now, whole = timezone.now(), coverage[ResourceType.IDENTITY].ok
    problem = "; ".join(readings.describe(status) for status in coverage.values() if not status.ok)
    outcome = PollRun.Outcome.WHOLE if whole else PollRun.Outcome.FAILED
    claim.release(
        outcome=outcome,
        problem=problem,
        polled_at=now,
        coverage_json={kind.value: to_json(status) for kind, status in coverage.items()},
        failing_since=None if whole else scope.failing_since or now,
        **({"observed_at": now, "whole_at": now} if whole else {}),
    )
    seconds = round(time.monotonic() - started, 3)
    return scope.runs.create(at=now, seconds=seconds, outcome=outcome, problem=problem)
