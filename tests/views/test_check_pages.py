"""Check a config, and diagnose saved AWS output."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from dashboard.models import Finding, Scope
from dashboard.views import checks
from tests.support.cases import case_input
from tests.support.store import store_documents

pytestmark = pytest.mark.django_db

RESERVED_EFA = """\
apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: next, region: us-east-1}
nodeGroups:
  - name: gpu
    instanceType: p4d.24xlarge
    desiredCapacity: 2
    availabilityZones: [us-east-1a]
    capacityReservation:
      capacityReservationTarget:
        capacityReservationID: cr-07db8106e0dbb9593"""


def uploads(case, *names):
    paths = [path for path in case_input(case).iterdir() if not names or path.name in names]
    return [SimpleUploadedFile(path.name, path.read_bytes()) for path in paths]


def rules(response):
    return [(finding.subject, finding.rule) for finding, _ in response.context["findings"]]


def test_uploaded_configs_are_read_together_and_point_to_file_and_line(admin_client):
    response = admin_client.post("/check/", {"uploads": uploads("kueue-500gi-on-512gib-nodes")})
    assert rules(response)[0][1] == "request-exceeds-node"
    assert "job.yaml:15" in response.text
    assert "memory: 500Gi" in response.text


def test_a_source_shows_what_a_config_alone_cannot(admin_client):
    scope = store_documents("placement-group-11-of-16")
    stored = Finding.objects.count()

    assert rules(admin_client.post("/check/", {"text": RESERVED_EFA})) == []
    response = admin_client.post("/check/", {"text": RESERVED_EFA, "scope": scope.pk})

    assert rules(response) == [("next/gpu", "reservation-mismatch")]
    assert "is stale" in response.text
    assert Finding.objects.count() == stored


def test_a_job_against_a_source_does_not_call_the_source_empty(admin_client):
    job = (case_input("kueue-484gi-fits") / "job.yaml").read_text()
    response = admin_client.post(
        "/check/", {"text": job, "scope": store_documents("subnet-full").pk}
    )
    assert response.status_code == 200
    assert "has no pools" not in response.text


@pytest.mark.parametrize("region", ["us-east-1", "eu-west-1"])
def test_a_config_of_another_region_gets_a_note(admin_client, region):
    data = {
        "text": RESERVED_EFA.replace("us-east-1", region),
        "scope": store_documents("subnet-full").pk,
    }
    notes = " ".join(admin_client.post("/check/", data).context["notes"])
    assert ("is for eu-west-1, but the account was read in us-east-1" in notes) == (
        region == "eu-west-1"
    )


def test_a_dump_is_diagnosed_and_not_stored(admin_client):
    response = admin_client.post("/upload/", {"uploads": uploads("placement-group-11-of-16")})
    assert rules(response)[0] == ("study/workers", "placement-group-blocks-reservation")
    assert "$156.06" in response.text
    assert not Scope.objects.exists()


def test_a_partial_dump_lists_the_commands_for_the_rest(admin_client):
    files = uploads("placement-group-removed", "groups.json")
    response = admin_client.post("/upload/", {"uploads": files})
    assert "aws ec2 describe-capacity-reservations" in response.text
    assert "Data is missing" in response.text
    assert "Healthy" not in response.text


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "saved.yaml: the file is empty"),
        (b'{"Activities": [{"Activ', "saved.yaml:1: the file is cut short"),
        (b"apiVersion: v1\nkind: Pod\nspec: [\n  a: b: c\n", "saved.yaml:4:"),
        (b"\x00\x01\x02\xff" * 9, "the file is not text"),
        (b"shopping: [<b>eggs</b>]\n", "nothing here is AWS CLI output or a config"),
    ],
)
def test_unusable_input_is_named_and_the_paste_is_kept(admin_client, content, message):
    data = {"uploads": SimpleUploadedFile("saved.yaml", content)}
    if b"apiVersion" in content:
        data["text"] = RESERVED_EFA
    response = admin_client.post("/check/", data)
    assert response.status_code == 400
    assert message in response.text
    assert data.get("text", "") in response.text


def test_too_much_or_nothing_is_refused(admin_client, monkeypatch):
    assert "Paste some text" in admin_client.post("/check/", {"text": " "}).text
    monkeypatch.setattr(checks, "MAX_UPLOAD_MIB", 0)
    assert "over 0 MiB" in admin_client.post("/upload/", {"uploads": uploads("vcpu-quota")}).text
