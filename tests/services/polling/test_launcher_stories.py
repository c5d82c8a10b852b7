"""Incidents on pools that only CloudTrail shows, poll by poll."""

from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from dashboard.models import Incident, Pool, Source
from dashboard.services import sources
from dashboard.services.fleet import series
from dashboard.services.polling import storing
from tests.support.accounts import GPU, OURS, Account, in_group, no_capacity, prefer, target
from tests.support.cases import AT
from tests.support.cloudtrail import LAUNCHERS

pytestmark = pytest.mark.django_db
NO_STOCK = ("InsufficientInstanceCapacity", no_capacity())
KARPENTER = LAUNCHERS["karpenter"]


@pytest.fixture(autouse=True)
def timing(settings):
    settings.PENDING_SECONDS, settings.RECOVERY_SECONDS = 60, 120


def poll(account, *minutes, cloudtrail=True):
    """At so many minutes after AT."""
    scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, OURS)
    answers = account.documents(without=() if cloudtrail else ["Events"])
    documents = [Document(f"answer {n}", answer) for n, answer in enumerate(answers)]
    denied = FetchStatus(Status.DENIED, action="cloudtrail:LookupEvents")
    for minute in minutes:
        coverage = {} if cloudtrail else {ResourceType.LAUNCH_EVENTS: denied}
        at = AT + timedelta(minutes=minute)
        collection = Collection(OURS, "us-east-1", at, documents, coverage)
        storing.store_collection(scope, collection, continuous=True)


def eleven_of_sixteen(launcher):
    account = Account()
    account.price(GPU, 20)
    account.reservation(total=16, free=5)
    launcher.template(account, **target(), **in_group())
    launcher.launch(account, 90, 11, 11, slot="cr-1")
    for minutes in (25, 15, 5):
        launcher.launch(account, minutes, 5, error=NO_STOCK)
    return account


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
def test_an_incident_opens_recovers_and_outlives_scaling_to_zero(launcher):
    account = eleven_of_sixteen(launcher)
    poll(account, 0, 1)
    incident = Incident.objects.get()
    assert (incident.subject, incident.obtained, incident.requested) == (launcher.pool, 11, 16)
    assert (incident.rule, incident.usd_per_hour) == ("placement-group-blocks-reservation", 100)
    assert incident.started_at == AT - timedelta(minutes=25)
    chart = series.pool_series(incident.pool, AT - timedelta(hours=2), AT + timedelta(minutes=1))
    assert {(11, 11), (16, 11)} <= {s.values[:2] for s in chart.samples if s.values}
    assert incident.pool.activities.filter(is_failed_launch=True).count() == 3

    launcher.launch(account, -2, 5, 5, slot="cr-1")
    account.records["CapacityReservations"][0]["AvailableInstanceCount"] = 0
    poll(account, 3, 4, 5, 6)
    assert Incident.objects.get().ending == Incident.Ending.RECOVERED

    account.records |= {"Reservations": [], "Events": []}
    poll(account, 200, 201, 202, 400)
    pool = Pool.objects.get()
    assert (pool.gone_at, pool.requested, pool.obtained) == (None, 0, 0)
    account.records["LaunchTemplateVersions"] = []  # a template declares a ParallelCluster pool
    poll(account, *(8 * 24 * 60 + minute for minute in range(3)))
    assert Pool.objects.get().gone_at


def test_a_launcher_that_gives_up_has_lowered_its_request():
    account = eleven_of_sixteen(KARPENTER)
    poll(account, 0, 1, 14, 16, 17, 18, 19)
    assert Incident.objects.get().ending == Incident.Ending.REQUEST_LOWERED


def test_a_shortfall_that_is_over_opens_no_incident_on_the_first_poll():
    account = eleven_of_sixteen(KARPENTER)
    KARPENTER.launch(account, 2, 5, 5, slot="cr-1")
    poll(account, 0, 1, 2)
    assert not Incident.objects.exists()


def test_losing_cloudtrail_resolves_no_shortfall():
    account = eleven_of_sixteen(KARPENTER)
    poll(account, 0, 1)
    poll(account, 2, 30, 60, cloudtrail=False)
    assert Incident.objects.get().is_open
    assert Pool.objects.get().health == "unknown"


def test_without_cloudtrail_an_incident_about_paying_twice_still_ends():
    account = Account()
    reservation = account.reservation(match="open")
    instance = account.instance(tags=KARPENTER.tags, **prefer("none"))
    poll(account, 0, 1, cloudtrail=False)
    assert Incident.objects.get().rule == "reservation-opted-out"
    instance |= prefer("open") | {"CapacityReservationId": "cr-1"}
    reservation["AvailableInstanceCount"] = 3
    poll(account, 2, 3, 4, 5, cloudtrail=False)
    assert not Incident.objects.get().is_open


@pytest.mark.parametrize("cloudtrail", [True, False])
def test_the_intended_count_holds_for_a_pool_at_zero(cloudtrail):
    account = Account()
    KARPENTER.template(account)
    KARPENTER.launch(account, 90, 4, 4)
    poll(account, 0, cloudtrail=cloudtrail)
    Pool.objects.update(intended=4)
    poll(account, 1, 2, cloudtrail=cloudtrail)
    assert not Incident.objects.exists()
    account.records |= {"Reservations": [], "Events": []}
    poll(account, 3, 4, cloudtrail=cloudtrail)
    assert (Incident.objects.get().rule, Pool.objects.get().nodes_missing) == ("below-intended", 4)
