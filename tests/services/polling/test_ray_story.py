"""An incident that only Ray's dashboard shows, poll by poll."""

from dataclasses import replace
from datetime import timedelta

import pytest

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Collection
from capacity.readers.load import load_paths
from dashboard.models import Incident, Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support.accounts import OURS
from tests.support.cases import AT
from tests.support.edited_cases import EditedCase, ago

pytestmark = pytest.mark.django_db


def poll(case, *minutes, ray=Status.OK):
    scope = sources.scope_for("prod", "us-west-2", Source.Kind.AWS, OURS)
    for minute in minutes:
        at, documents = AT + timedelta(minutes=minute), []
        for document in load_paths([case.folder]).documents:
            if document.format != "text":
                documents.append(document)
            elif ray is Status.OK:
                text = document.data.replace("12:00:00", f"{at:%T}").replace("11:59:52", f"{at:%T}")
                documents.append(replace(document, data=text))
        coverage = {ResourceType.RAY: FetchStatus(ray)}
        coverage[ResourceType.LAUNCH_EVENTS] = FetchStatus(Status.DENIED)
        collection = Collection(OURS, "us-west-2", at, documents, coverage)
        storing.store_collection(scope, collection, continuous=True)


@pytest.mark.parametrize("workers", [0, 5], ids=["cancelled", "launched"])
def test_it_opens_outlasts_an_unread_dashboard_and_ends(tmp_path, settings, workers):
    settings.PENDING_SECONDS, settings.RECOVERY_SECONDS = 60, 120
    case = EditedCase("ray-no-gpu-capacity", tmp_path)
    poll(case, 0, 1, 2)
    incident = Incident.objects.get()
    assert (incident.subject, incident.rule) == ("tune/worker", "insufficient-capacity")

    poll(case, 3, 4, 5, 6, 7, ray=Status.DENIED)
    assert not Incident.objects.get().ending

    (head,) = case.instances
    tags = {"ray-cluster-name": "tune", "ray-node-type": "worker", "ray-user-node-type": "worker"}
    worker = head | {"InstanceType": "g4dn.xlarge", "LaunchTime": ago(-7)}
    worker["Tags"] = [{"Key": key, "Value": value} for key, value in tags.items()]
    case.instances = [head, *(worker | {"InstanceId": f"i-{n}"} for n in range(workers))]
    case.replace("status.txt", "5+ pending placement groups", "")
    poll(case, 8, 9, 10, 11, 12)
    assert Incident.objects.get().ending
