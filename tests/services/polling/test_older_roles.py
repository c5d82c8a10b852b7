"""Incidents end under an IAM role and a ClusterRole that were made for 0.1.0."""

from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from dashboard.models import Incident, Pool, Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support.accounts import OURS, Account, no_capacity
from tests.support.cases import AT
from tests.support.cloudtrail import SLURM
from tests.support.edited_cases import shut_down
from tests.support.karpenter import QUOTA, Cluster, condition, fleet_error

pytestmark = pytest.mark.django_db
REFUSED = (ResourceType.LAUNCH_EVENTS, ResourceType.KUBERNETES_EVENTS)


@pytest.fixture(autouse=True)
def timing(settings):
    settings.PENDING_SECONDS, settings.RECOVERY_SECONDS = 60, 120


def poll(cluster, *minutes, refused=REFUSED):
    scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, OURS)
    documents = [Document(f"answer {n}", data) for n, data in enumerate(cluster.documents())]
    for minute in minutes:
        coverage = dict.fromkeys(refused, FetchStatus(Status.DENIED))
        collection = Collection(
            OURS, "us-east-1", AT + timedelta(minutes=minute), documents, coverage
        )
        storing.store_collection(scope, collection, continuous=True)


def claim_fails(reason, words):
    failed = condition("Launched", "Unknown", reason, f"launching nodeclaim, {words}", minutes=3)
    return lambda cluster: cluster.claim(failed, minutes=3)


FAULTS = {
    "denied": claim_fails("Unauthorized", "UnauthorizedOperation: You are not authorized"),
    "quota": claim_fails("VCPULimitExceeded", QUOTA),
    "no stock": claim_fails("LaunchFailed", no_capacity()),
    "new words": claim_fails("LaunchFailed", "the moon is full"),
    "unregistered": lambda cluster: cluster.nodes(1, joined=False, minutes=20),
    "no launch": lambda cluster: None,
}


def cluster_of(unread=("Event",), **spec):
    cluster = Cluster(unread)
    cluster.node_pool("on-demand", **spec)
    cluster.node_class()
    cluster.nodes(2)
    return cluster


@pytest.mark.parametrize("spec", [{}, {"replicas": 3}], ids=["dynamic", "static"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_node_pool_recovers_without_cloudtrail_and_events(fault, spec):
    broken, mended = cluster_of(**spec), cluster_of(**spec)
    broken.pods_wait()
    FAULTS[fault](broken)
    poll(broken, 0, 1)
    assert Incident.objects.get().is_open
    mended.nodes(1, minutes=-2)
    poll(mended, *range(6, 12))
    assert Incident.objects.get().ending == Incident.Ending.RECOVERED
    assert Pool.objects.get().health == "unknown"


@pytest.mark.parametrize("spec", [{}, {"replicas": 3}], ids=["dynamic", "static"])
def test_a_cluster_that_stops_answering_ends_nothing(spec):
    broken, unread = cluster_of(**spec), Account()
    FAULTS["quota"](broken)
    poll(broken, 0, 1)
    unread.records = broken.records
    poll(unread, *range(6, 12), refused=(*REFUSED, ResourceType.KUBERNETES))
    assert Incident.objects.get().is_open


def test_losing_the_events_that_showed_a_failure_ends_nothing():
    broken = cluster_of(unread=())
    broken.pods_wait(minutes=2)
    broken.launch_fails(fleet_error(QUOTA))
    poll(broken, 0, 1, refused=REFUSED[:1])
    broken.unread = ("Event",)
    poll(broken, *range(2, 7))
    assert Incident.objects.get().is_open


def test_a_pool_below_its_intended_count_recovers_without_cloudtrail():
    account, tags = Account(), {"skypilot-cluster-name": "lab", "nodegap:intended": "2"}
    account.instance(tags=tags)
    poll(account, 0, 1)
    assert Incident.objects.get().rule == "below-intended"
    account.instance(tags=tags, minutes=-2)
    poll(account, *range(6, 12))
    assert Incident.objects.get().ending == Incident.Ending.RECOVERED


def test_a_slurm_launch_loop_ends_without_cloudtrail():
    account = Account()
    for number, minutes in enumerate((50, 35, 20)):
        node = account.instance(tags=SLURM)
        node |= shut_down(node, number, minutes, minutes - 12)
    poll(account, 0, 1)
    assert Incident.objects.get().rule == "launch-loop"
    account.instance(tags=SLURM, minutes=-2)
    poll(account, *range(70, 76))
    assert not Incident.objects.get().is_open
