"""Reservations and pools built directly, and stored as polls would store them."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.pools import LaunchSpec, Pool, PoolKind, ScheduledAction
from capacity.core.resources import LINUX, Reservation, ReservationPolicy, Subnet, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.launchers import BY_KIND
from dashboard.models import Source
from dashboard.services import sources
from dashboard.services.polling import storing
from dashboard.services.reservations import ledger
from tests.support.cases import AT

OURS, THEIRS = "111122223333", "444455556666"
GPU, PRICE = "p4d.24xlarge", 20.0
HERE = SubnetOrZone("subnet-a", "us-east-1a", "use1-az3")
ELSEWHERE = SubnetOrZone("subnet-b", "us-east-1b", "use1-az2")
MINUTE, HOUR = timedelta(minutes=1), timedelta(hours=1)
START = AT + 48 * HOUR


def slots(total=4, free=0, id="cr-1", **more):
    about = {"targeted": True, "owner": OURS, "starts_at": AT - 1000 * HOUR} | more
    place = about.pop("place", replace(HERE, subnet_id=None))
    return Reservation(id, about.pop("instance_type", GPU), place, total, free, **about)


def block(**more):
    about = {"state": "scheduled", "starts_at": START, "ends_at": START + 24 * HOUR} | more
    return slots(is_block=True, **about)


def group(name="train", launch=None, **more):
    """A group that is ready for `block()`."""
    aim = {"market": "capacity-block", "policy": ReservationPolicy.of_template(None, "cr-1")}
    about = {
        "requested": 0,
        "obtained": 0,
        "max_size": 4,
        "group_name": name,
        "places": [HERE],
        "launches": [replace(LaunchSpec(GPU, platform=LINUX, **aim), **launch or {})],
        "scheduled": [ScheduledAction("up", START, desired=4)],
    } | more
    kind = about.pop("kind", PoolKind.AUTO_SCALING_GROUP)
    return Pool(name, kind, traits=BY_KIND[kind].traits, **about)


def account(at, *things, id=OURS, denied=(), addresses=500, price=PRICE):
    coverage = {
        kind: FetchStatus(Status.OK)
        for kind in ResourceType
        if kind not in (ResourceType.KUBERNETES, ResourceType.RAY)
    }
    coverage |= {kind: FetchStatus(Status.DENIED, action=f"read:{kind}") for kind in denied}
    snapshot = Snapshot(at, id, "us-east-1", coverage)
    snapshot.subnets = {
        p.subnet_id: Subnet(p.subnet_id, p, "vpc", addresses) for p in (HERE, ELSEWHERE)
    }
    snapshot.prices = {(GPU, LINUX): price} if price else {}
    for thing in things:
        if isinstance(thing, Pool):
            snapshot.pools += [] if ResourceType.GROUPS in denied else [thing]
        elif not isinstance(thing, Reservation):
            snapshot.instances[thing.id] = thing
        elif ResourceType.RESERVATIONS not in denied:
            shared = thing.owner != id
            snapshot.reservations[thing.id] = replace(thing, shared=shared, billed_to_us=not shared)
    return snapshot


def poll(at, *things, continuous=True, kind=Source.Kind.AWS, **options):
    snapshot = account(at, *things, **options)
    name = {OURS: "ours", THEIRS: "theirs"}[snapshot.account]
    scope = sources.scope_for(name, "us-east-1", kind, snapshot.account)
    storing.store_snapshot(scope, snapshot, continuous=continuous)
    return scope


def tally(now):
    return ledger.read(ledger.data_freshness(now))


def hours(now):
    return {key: round(amount.hours, 6) for key, amount in tally(now).by_key.items()}


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = AT

    monkeypatch.setattr(timezone, "now", lambda: Clock.now)
    return Clock


@pytest.fixture
def read(admin_client):
    def text(name, *args, **query):
        response = admin_client.get(reverse(name, args=args), query)
        assert response.status_code == 200
        return " ".join(
            strip_tags(re.sub(r"(?<=>)(?=<)|(?=<span class=.sub)", " ", response.text)).split()
        )

    return text
