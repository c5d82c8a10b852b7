"""The overview's chart, and the history in its rows."""

import itertools
import random
import re
from datetime import datetime

import plotly.graph_objects as go
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from capacity.core.coverage import ResourceType
from dashboard.models import FleetDay, Pool, Scope, Source
from dashboard.services.fleet import sums
from dashboard.services.maintenance import retention
from tests.support.cases import AT
from tests.support.reserved import HOUR, MINUTE, THEIRS, group, poll
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
DAY = 24 * HOUR


def pool(name, requested, obtained, instance_type="p4d.24xlarge", weight=None, **more):
    launch = {"instance_type": instance_type, "market": "on-demand", "weight": weight}
    return group(name, launch, requested=requested, obtained=obtained, scheduled=[], **more)


@pytest.fixture
def hover(clock, admin_client):
    def text(at, **query):
        figure = admin_client.get("/", query).context["figure"]
        go.Figure(figure)
        periods = figure["layout"]["meta"]["periods"]
        shown = [text for x, text, _ in periods if datetime.fromisoformat(f"{x}Z") <= at]
        return shown[-1].replace("<br>", "; ")

    clock.now = AT + 2 * HOUR
    return text


def test_the_sum_follows_the_unit_and_the_filters(hover):
    for at in (AT, AT + 2 * HOUR):
        poll(at, pool("train", 16, 11), pool("web", 2, 9, "m5.large"))
        poll(at, pool("serve", 4, 3, "g5.xlarge"), id=THEIRS)
    at = AT + HOUR
    assert hover(at) == "Requested: 22; Obtained: 23; Shortfall: 6"
    assert hover(at, unit="gpus") == "Requested: 132; Obtained: 91; Shortfall: 41"
    assert hover(at, source="theirs") == "Requested: 4; Obtained: 3; Shortfall: 1"
    assert hover(at, q="web") == "Requested: 2; Obtained: 9"
    Pool.objects.filter(name="web").update(health="waiting")
    assert hover(at, state="waiting") == "Requested: 2; Obtained: 9"
    assert hover(AT - HOUR) == "Not observed"


def test_pools_that_count_in_other_units_are_summed_in_nodes(hover):
    by_vcpu = pool("cpus", 40, 16, "m5.2xlarge", unit="vcpu")
    weighted = pool("weighted", 10, 11, "m5.large", weight=4, unit="units")
    for at in (AT, AT + 2 * HOUR):
        poll(at, by_vcpu, weighted)
    assert hover(AT + HOUR) == "Requested: 8; Obtained: 5; Shortfall: 3"


def test_what_is_unknown_is_named_and_counts_as_neither_zero_nor_full(hover):
    poll(AT, pool("train", 4, 4), pool("blind", None, 7))
    poll(AT, pool("serve", 2, 2), id=THEIRS)
    poll(AT + HOUR, pool("serve", 2, 2), id=THEIRS)
    poll(AT + 2 * HOUR, pool("train", 4, 4), pool("blind", None, 7))
    assert hover(AT + MINUTE) == (
        "Requested: at least 6; Obtained: at least 6; Leaves out 1 pool with unknown counts"
    )
    assert hover(AT + 90 * MINUTE).endswith("Leaves out 1 account region not observed")
    assert hover(AT + 90 * MINUTE, q="train") == "Requested: 4; Obtained: 4"


def test_a_denied_poll_is_a_gap_and_a_deleted_pool_leaves_the_sum(hover, admin_client):
    both = (pool("train", 4, 4), pool("old", 3, 1))
    for minute in (0, 20):
        poll(AT + minute * MINUTE, *both)
    poll(AT + 30 * MINUTE, *both, denied=[ResourceType.GROUPS])
    poll(AT + 40 * MINUTE, *both)
    for minute in (60, 70, 120):
        poll(AT + minute * MINUTE, both[0])
    assert hover(AT + 35 * MINUTE) == "Not observed"
    assert hover(AT + 50 * MINUTE) == "Requested: 7; Obtained: 5; Shortfall: 2"
    assert hover(AT + 65 * MINUTE) == hover(AT + 99 * MINUTE) == "Requested: 4; Obtained: 4"
    row = re.findall(r"<title>([^<]+)</title></rect>", admin_client.get("/").text)
    assert [tip for tip, _ in itertools.groupby(row)] == ["Not observed", "4 of 4"] * 2


def test_an_import_is_not_added_to_the_account_that_is_polled(hover):
    for at in (AT, AT + 2 * HOUR):
        poll(at, pool("train", 4, 4))
    poll(AT, pool("saved", 9, 1), id=THEIRS, kind=Source.Kind.IMPORT)
    assert hover(AT) == "Requested: 4; Obtained: 4"
    assert hover(AT, source="theirs") == "Requested: 9; Obtained: 1; Shortfall: 8"


def test_stored_days_give_the_same_sums_as_the_steps():
    dice, at = random.Random(7), AT
    for _ in range(24):
        at += dice.choice([HOUR, 5 * HOUR, DAY])
        pools = [pool(f"p{n}", dice.choice([4, 4, None]), dice.randint(2, 4)) for n in range(3)]
        account = dice.choice([{}, {"id": THEIRS}])
        poll(at, *pools[: dice.randint(2, 3)], continuous=dice.random() < 0.8, **account)
    scopes = list(Scope.objects.values_list("pk", flat=True))

    def read():
        return [sums.of_scopes(scopes, unit, AT + 30 * HOUR, at).samples for unit in sums.UNITS]

    def in_force(both):
        return [{sample.at: sample for sample in samples} for samples in both]

    exact = read()
    retention.prune(at - 2 * DAY)
    retention.prune(at + 9 * DAY)  # by a wrong clock
    retention.prune(at)
    assert FleetDay.objects.filter(start__gt=AT).count() > 8
    assert not FleetDay.objects.filter(start__gt=at - DAY).exists()
    assert in_force(read()) == in_force(exact)


def test_the_number_of_queries_does_not_follow_the_fleet(clock, admin_client):
    def queries(size):
        for account in ({}, {"id": THEIRS})[: 1 + (size > 2)]:
            poll(AT, *(pool(f"p{n}", 4, 4) for n in range(size)), **account)
        found = []
        for path in ("/", "/?range=90d&unit=gpus", "/?q=p", "/launches/"):
            with CaptureQueriesContext(connection) as made:
                admin_client.get(path)
            found.append(len(made))
        return found

    assert queries(2) == queries(60)


def test_a_sum_from_before_the_first_poll_is_a_lower_bound(hover):
    store_case("placement-group-11-of-16")
    assert hover(AT - HOUR).startswith("Requested: at least 16; Obtained: at least 11;")
    assert hover(AT - HOUR).endswith("Reconstructed from past launches")


def test_a_dip_is_a_fall_in_an_unbroken_line(clock, admin_client):
    for minute, obtained in ((0, 4), (60, 1), (61, 4)):
        clock.now = AT + minute * MINUTE
        poll(clock.now, pool("train", 4, obtained))
    figure = admin_client.get("/", {"range": "90d"}).context["figure"]
    (line,) = (trace for trace in figure["data"] if trace["name"] == "Obtained")
    assert line["y"] == [4, 1, 4, 4, None]
