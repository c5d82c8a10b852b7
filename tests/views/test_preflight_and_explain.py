"""The preflight page, and what the explain page says of old facts and other accounts."""

from dataclasses import replace

import pytest
from django.urls import reverse

from capacity.collect.access import Access
from capacity.collect.aws import collect
from capacity.core.resources import ReservationPolicy
from dashboard.models import Pool, Reservation, Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support.cases import AT
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY
from tests.support.reserved import HERE, HOUR, MINUTE, THEIRS, group, poll, slots
from tests.support.store import store_case

BUYS = {"market": "on-demand", "policy": ReservationPolicy()}


@pytest.fixture
def polled(db, replay):
    def once(case):
        replay.show(case)
        scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, ACCOUNT)
        storing.store_collection(scope, collect(Access(), "us-east-1"))
        return Pool.objects.get()

    return once


def test_the_pool_page_leads_to_the_answer(polled, read):
    pool = polled(BROKEN)
    assert "Will it launch?" in read("pool", pool.pk)
    page = read("pool-preflight", pool.pk, count=16)
    assert "No-go study/workers would get at most 11 of 16 instances." in page
    assert "placement-group-blocks-reservation" in page


@pytest.mark.parametrize(
    ("query", "said"),
    [
        ({"count": "many"}, "Count: Enter a whole number."),
        ({"count": 10**6}, "Count: At most 10,000"),
        ({"when": "soon"}, "When: Enter a valid date/time."),
    ],
)
def test_a_bad_question_is_named(polled, read, query, said):
    assert said in read("pool-preflight", polled(HEALTHY).pk, **query)


def test_old_data_is_no_go_ahead(polled, read, clock):
    pool = polled(HEALTHY)
    clock.now = pool.scope.observed_at
    assert "Go study/workers would have 16" in read("pool-preflight", pool.pk)
    clock.now += 5 * HOUR
    assert "Unknown Whether study/workers" in read("pool-preflight", pool.pk)


def test_only_an_operators_post_asks_aws(polled, replay, admin_client, client, django_user_model):
    path = reverse("pool-preflight", args=[polled(BROKEN).pk]) + "?count=16"
    client.force_login(django_user_model.objects.create_user("viewer"))
    assert "Ask AWS" in admin_client.get(path).text
    assert "Ask AWS" not in client.get(path).text
    assert client.post(path).status_code == 403
    assert not replay.calls["GetSpotPlacementScores"]
    assert "AWS gave no Spot placement score." in admin_client.post(path).text


@pytest.mark.parametrize(
    ("case", "obstacle"),
    [
        ("reserved-type-listed-second", "type order"),
        ("zone-balance-beats-reservation", "zone balance"),
    ],
)
def test_both_pages_name_order_and_balance(db, read, case, obstacle):
    store_case(case)
    pool, reservation = Pool.objects.get(), Reservation.objects.get()
    for page in (read("explain", pool=pool.pk), read("reservation", reservation.pk)):
        assert f": {obstacle}." in page
        assert "can use this reservation" not in page


def test_nothing_stops_only_a_pool_that_holds_slots(db, read):
    poll(AT, group(launch=BUYS), slots(free=4, targeted=False))
    assert "holds no slot now." in read("explain", q="train")
    store_case(HEALTHY, name="study")
    assert "can use this reservation, and holds 16" in read("explain", q="study")


def test_a_deleted_reservation_is_neither_fresh_nor_active(db, read, clock):
    poll(AT - 9 * MINUTE, group(launch=BUYS), slots(free=4, targeted=False))
    poll(AT - 5 * MINUTE, group(launch=BUYS))
    poll(AT, group(launch=BUYS))
    page = read("explain", q="train", reservation=Reservation.objects.get().pk)
    assert "AWS has not listed this reservation since" in page
    assert "State active no longer listed" in page.replace("Mismatch ", "")
    assert "Fresh" not in page


@pytest.mark.parametrize(
    ("place", "launch", "said"),
    [
        (replace(HERE, zone="us-east-1f"), {}, "can share the reservation through AWS RAM"),
        (
            replace(HERE, zone_id="use1-az6"),
            {},
            "Sharing would not help: the slots are in use1-az3",
        ),
        (replace(HERE, zone_id=None), {}, "same physical zone is not known"),
        (HERE, {"platform": "Windows"}, "Sharing would not help: the two differ in platform"),
    ],
)
def test_sharing_is_advised_only_in_the_same_physical_zone(db, read, place, launch, said):
    poll(AT, slots(free=4))
    poll(AT, group(launch=BUYS | launch, places=[place]), id=THEIRS)
    reservation = Reservation.objects.get().pk
    for page in (
        read("explain", q="train", reservation=reservation),
        read("reservation", reservation),
    ):
        assert said in page
        assert ("AWS RAM" in page) == ("AWS RAM" in said)
