"""Managed launchers, polled over HTTP while access comes and goes."""

from dataclasses import replace
from datetime import timedelta
from itertools import count

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard.models import Booking, Incident, Pool, Reservation, Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support import polls
from tests.support.cases import AT
from tests.support.managed import FLEET, NO_STOCK, PLAN, Dump

pytestmark = pytest.mark.django_db

# How it breaks, how it is mended, and a call that it depends on.
STORIES = {
    "hyperpod": (
        lambda d: d.hyperpod(11).hyperpod_event(5, NO_STOCK),
        lambda d: d.hyperpod(16, "InService"),
        "DescribeCluster",
    ),
    "fleet": (
        lambda d: d.fleet(4).history(FLEET, (5, "launchSpecUnusable", NO_STOCK)),
        lambda d: d.fleet(16, "fulfilled"),
        "DescribeFleets",
    ),
    "pcs": (lambda d: d.pcs(4, 0), lambda d: d.pcs(4, 4), "GetComputeNodeGroup"),
    "batch hosts": (
        lambda d: d.batch(384, 0).group(2, 2),
        lambda d: d.batch(384, 2),
        "DescribeComputeEnvironments",
    ),
    "batch jobs": (lambda d: d.batch().jobs(), lambda d: d.jobs(count=0), "ListJobs"),
}


@pytest.fixture
def dump(tmp_path):
    return Dump(tmp_path / "saved")


@pytest.fixture
def poll(replay, dump, settings):
    """Each poll is stored as a minute after the last."""
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0
    cache, minutes, start = {}, count(), timezone.now()

    def run(times=1, deny=()):
        replay.configure(folders=[dump.folder], as_of=AT.isoformat(), deny=deny)
        for state in cache.values():  # as if the pause after a denial had passed
            if isinstance(state, dict):
                state.pop("denial", None)
        collection = polls.poll(cache)
        scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, polls.ACCOUNT)
        for _ in range(times):
            at = start + timedelta(minutes=next(minutes))
            storing.store_collection(scope, replace(collection, at=at), continuous=True)
        assert scope.outcome == "whole"

    return run


@pytest.mark.parametrize("story", STORIES)
def test_an_incident_freezes_while_its_service_is_denied(story, dump, poll):
    break_it, mend_it, call = STORIES[story]
    break_it(dump)
    poll()
    pool = Incident.objects.get(state="open").pool

    for _ in range(2):
        poll(3, deny=[call])
        pool = Pool.objects.get(pk=pool.pk)
        assert (pool.health, pool.gone_at) == ("unknown", None)
        assert Incident.objects.get(state="open").frozen_since

    mend_it(dump)
    poll(2)
    assert Incident.objects.get().ending == Incident.Ending.RECOVERED
    assert Pool.objects.get(pk=pool.pk).health == "healthy"


def test_a_deleted_cluster_is_gone(dump, poll):
    dump.hyperpod(11)
    poll()
    (dump.folder / "sagemakerDescribeCluster.json").unlink()
    poll(4)
    assert Pool.objects.get().gone_at
    assert Incident.objects.get().state == "resolved"


def test_a_training_plan_is_shown_booked_and_kept_while_unread(dump, poll, admin_client):
    dump.hyperpod(16, "InService", plan=True).plan(20, 16)
    poll(3)
    plan = Reservation.objects.get()
    assert (plan.aws_id, plan.used, plan.free, plan.gpus_per_node) == (PLAN, 16, 4, 8)
    assert plan.holders == {"hyperpod/acme-hp/acme-workers": 16}
    page = admin_client.get(reverse("reservation", args=[plan.pk])).text
    assert "SageMaker training plan" in page
    assert "aws ec2" not in page
    assert PLAN in admin_client.get(reverse("reservations")).text
    assert admin_client.get(reverse("ledger")).status_code == 200
    booked = Booking.objects.get()
    assert booked.list_price == 40

    poll(4, deny=["ListTrainingPlans"])
    assert Reservation.objects.get().gone_at is None
    assert Booking.objects.values_list("state", "seen_at").get() == ("active", booked.seen_at)
