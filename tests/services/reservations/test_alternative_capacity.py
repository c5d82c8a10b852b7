"""Where a short pool might get nodes."""

from dataclasses import replace

import pytest

from capacity.core.resources import Instance, SubnetOrZone
from dashboard.models import Incident, Pool, Reservation, Source
from dashboard.services import sources
from dashboard.services.alerts.decision import News, Told
from dashboard.services.alerts.facts import facts_of
from dashboard.services.alerts.wording import about_incidents
from dashboard.services.polling import storing
from dashboard.services.reservations import alternative_capacity
from tests.support.accounts import OURS, Account, no_capacity
from tests.support.cases import AT
from tests.support.reserved import HOUR, MINUTE, THEIRS, poll, slots
from tests.support.store import store_case

TYPE = "p3dn.24xlarge"


@pytest.fixture
def short(db):
    store_case("placement-group-11-of-16")
    return Pool.objects.get(nodes_missing=5)


def spare(short, **more):
    """In the pool's physical zone, which the other account knows by another name."""
    place = SubnetOrZone(None, "us-east-1f", short.core.places[0].zone_id)
    return slots(6, 6, **{"instance_type": TYPE, "owner": THEIRS, "place": place} | more)


def test_idle_slots_of_another_account_are_offered_with_what_it_takes(short, clock, read):
    assert alternative_capacity.lines(short, AT) == []  # its own blocked reservation is no way out
    poll(AT, spare(short), id=THEIRS)
    (line,) = alternative_capacity.lines(short, AT)
    assert f"cr-1 (theirs) has 6 idle {TYPE}" in line
    assert "share it with 111122223333" in line
    assert "Target cr-1." in line
    assert f"6 × {TYPE} cr-1 · theirs" in read("pool", short.pk)
    Reservation.objects.update(standby=True)
    assert "kept as standby" in alternative_capacity.lines(short, AT)[0]


def test_an_alert_says_where_to_get_nodes(short, settings):
    settings.PENDING_SECONDS = 0
    store_case("placement-group-11-of-16")
    poll(AT, spare(short), id=THEIRS)
    incident = Incident.objects.get()
    told = Told(AT, rules=(incident.rule,), gap=5)
    message = about_incidents(News.OPENED, [facts_of(incident, None, told, AT)], AT)
    (offer,) = (s.lines for s in message.sections if s.heading == "Where to get nodes")
    assert f"cr-1 (theirs) has 6 idle {TYPE}" in offer[0]


@pytest.mark.parametrize(
    "change",
    [
        {"instance_type": "p5.48xlarge"},
        {"platform": "Windows"},
        {"state": "expired"},
        {"tenancy": "dedicated"},
    ],
)
def test_slots_that_cannot_serve_are_not_offered(short, change):
    poll(AT, spare(short, **change), id=THEIRS)
    assert alternative_capacity.lines(short, AT) == []


def test_a_zone_of_the_same_name_is_not_the_same_zone(short):
    namesake = replace(short.core.places[0], zone_id="use1-az99")
    poll(AT, spare(short, place=namesake), id=THEIRS)
    assert alternative_capacity.lines(short, AT) == []


def test_stale_slots_are_not_offered_and_the_search_is_called_incomplete(short):
    poll(AT - HOUR, spare(short), id=THEIRS)
    found = alternative_capacity.for_pool(short, AT)
    assert (found.slots, found.complete) == ([], False)


def test_launches_count_if_recent_alike_and_outside_reservations(short):
    def launched(name, zone_id, age=HOUR, **more):
        return Instance(
            f"i-{name}{zone_id}",
            name,
            "running",
            SubnetOrZone(None, "x", zone_id),
            AT - age,
            **more,
        )

    own_zone = short.core.places[0].zone_id
    launches = [
        launched("p4d.24xlarge", own_zone, MINUTE),
        launched(TYPE, "good"),
        launched(TYPE, own_zone),
        launched(TYPE, "old", 25 * HOUR),
        launched(TYPE, "reserved", reservation_id="cr-9"),
        launched(TYPE, "spot", market="spot"),
        launched("m5.large", "good"),
        launched("g5.xlarge", "good"),
    ]
    poll(AT, *launches, id=THEIRS)
    poll(AT + MINUTE, id=THEIRS)  # they need not still run
    found = [
        (x.instance_type, x.zone)
        for x in alternative_capacity.for_pool(short, AT + MINUTE).launches
    ]
    assert found == [(TYPE, "good"), ("p4d.24xlarge", short.core.places[0].zone_label)]


def test_a_full_pool_needs_no_alternatives(db, clock, read):
    pool = store_case("placement-group-removed").pools.first()
    assert alternative_capacity.for_pool(pool, AT) is None
    assert "Where to get nodes" not in read("pool", pool.pk)


def pool_beside_launches(message):
    account = Account()
    account.price("g6.xlarge", 0.8048)
    account.group(4, template={"InstanceType": "g5.xlarge"})
    account.fails(message)
    for name in ("g6.xlarge", "g5.48xlarge", "p5.48xlarge"):
        account.instance(zone="b", type=name)
    storing.store_snapshot(
        sources.scope_for("prod", "us-east-1", Source.Kind.AWS, OURS),
        account.diagnose().snapshot,
        continuous=False,
    )
    return Pool.objects.get(name="pool")


def test_only_a_type_of_like_size_is_offered_and_with_its_price(db):
    (line,) = alternative_capacity.lines(pool_beside_launches(no_capacity("g5.xlarge")), AT)
    assert "g6.xlarge ($0.8048 an hour On-Demand)" in line


def test_a_pool_at_its_quota_is_offered_no_launches(db, clock, read):
    pool = pool_beside_launches(
        "You have requested more vCPU capacity than your current vCPU limit of 0"
    )
    assert alternative_capacity.lines(pool, AT) == []
    assert "is at its quota" in read("pool", pool.pk)


def test_lists_that_are_cut_say_so(short, clock, read):
    zones = [SubnetOrZone(None, "x", f"use1-az{n}") for n in range(10, 18)]
    launched = [Instance(f"i-{z.zone_id}", TYPE, "running", z, launched_at=AT) for z in zones]
    poll(AT, *(spare(short, id=f"cr-{n}") for n in range(7)), *launched, id=THEIRS)
    for text in (read("pool", short.pk), " ".join(alternative_capacity.lines(short, AT))):
        assert "And 2 more reservations with idle slots." in text
        assert "And 3 more of other types or in other zones." in text
