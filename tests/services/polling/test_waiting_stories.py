"""An incident on a group that cluster-autoscaler raises and lowers, poll by poll."""

from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document
from dashboard.models import Incident, Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support.accounts import OURS, no_capacity
from tests.support.autoscaled import Cluster, autoscaler
from tests.support.cases import AT
from tests.support.kube import BIG, pending

pytestmark = pytest.mark.django_db
DENIED = FetchStatus(Status.DENIED)
OLD_ROLE = {
    ResourceType.KUBERNETES_EVENTS: DENIED,
    ResourceType.KUBERNETES_CONFIG_MAPS: DENIED,
    ResourceType.AUTO_MODE_NODE_CLASSES: DENIED,
}


@pytest.fixture(autouse=True)
def timing(settings):
    settings.PENDING_SECONDS, settings.RECOVERY_SECONDS = 60, 120


def poll(cluster, minutes, reachable=True):
    """At so many minutes after AT, with a ClusterRole from 0.1.0."""
    scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, OURS)
    answers = cluster.documents() if reachable else cluster.documents()[:-1]
    documents = [Document(f"answer {n}", answer) for n, answer in enumerate(answers)]
    coverage = OLD_ROLE if reachable else {ResourceType.KUBERNETES: FetchStatus(Status.FAILED)}
    for minute in minutes:
        at = AT + timedelta(minutes=minute)
        collection = Collection(OURS, "us-east-1", at, documents, dict(coverage))
        storing.store_collection(scope, collection, continuous=True)
    return Incident.objects.get()


def test_waiting_pods_keep_the_incident_open_until_their_node_is_ready():
    pod = pending("400Gi", minutes=1)
    cluster = Cluster(pod, autoscaler()).pool()
    cluster.last["DesiredCapacity"] = 2
    cluster.fails(no_capacity(BIG), 0.5)
    assert poll(cluster, [0, 1]).rule == "insufficient-capacity"

    cluster.last["DesiredCapacity"] = 1
    incident = poll(cluster, range(2, 20))
    assert (incident.rule, incident.resolved_at) == ("insufficient-capacity", None)
    assert poll(cluster, range(20, 26), reachable=False).resolved_at is None

    (node,) = cluster.grow(1, minutes=-26, ready=False)
    cluster.activity(f"Launching a new EC2 instance: {node['metadata']['name']}", -26)
    assert poll(cluster, range(26, 31)).resolved_at is None

    node["status"]["conditions"][0]["status"] = "True"
    cluster.objects.remove(pod)
    incident = poll(cluster, range(31, 35))
    assert (incident.rule, incident.ending) == ("insufficient-capacity", Incident.Ending.RECOVERED)


def test_an_incident_of_waiting_alone_ends_when_the_pods_go():
    pod = pending("400Gi")
    cluster = Cluster(pod).pool()
    assert poll(cluster, [0, 1]).rule == "work-waiting"
    assert poll(cluster, range(2, 8), reachable=False).resolved_at is None
    cluster.objects.remove(pod)
    assert poll(cluster, range(8, 12)).resolved_at
