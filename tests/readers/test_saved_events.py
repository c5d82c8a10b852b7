"""Every way of saving CloudTrail events gives the same records, and captures keep them private."""

import gzip
import json
import shutil
from datetime import timedelta

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from capacity.collect.capture import write_capture
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection, InputError
from capacity.launch_events import envelope_of, record_of
from capacity.launch_events.fields import MOST_ERRORS, MOST_OVERRIDES, at, named, slim
from capacity.readers.assemble import assemble, assemble_with_documents
from capacity.readers.assemble.missing import missing_commands
from capacity.readers.aws.records import Records
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT, case_input
from tests.support.polls import ACCOUNT, HEALTHY
from tests.support.trail import (
    NO_CAPACITY,
    SECRETS,
    create_fleet,
    denied,
    envelope,
    event,
    run_instances,
)

KIND = ResourceType.LAUNCH_EVENTS
TAGS = {"karpenter.sh/nodepool": "gpu-east", "skypilot-cluster-name": "moon", "payer": 444455556666}
LAUNCHES = [
    denied(AT - timedelta(minutes=2)),
    create_fleet(
        AT,
        errors=[(NO_CAPACITY, "g5.xlarge")],
        tags=TAGS,
        LaunchTemplateName="karpenter.k8s.aws/71",
    ),
]
OTHERS = [
    event("DescribeImages", AT, {}),
    create_fleet(AT) | {"eventSource": "gamelift.amazonaws.com"},
]
EVENTS = [*LAUNCHES, *OTHERS, run_instances(AT, invoked_by="autoscaling.amazonaws.com")]
LOOKUP = {"Events": list(map(envelope, EVENTS))}


def lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


FORMS = {
    "lookup.json": json.dumps(LOOKUP),
    "lookup.yaml": yaml.safe_dump(LOOKUP),
    "envelopes.json": json.dumps(LOOKUP["Events"]),
    "strings.json": json.dumps([json.dumps(record) for record in EVENTS]),
    "output-text.txt": "\t".join(json.dumps(record) for record in EVENTS) + "\n",
    "jq.json": lines(EVENTS),
    "console.json": json.dumps({"Records": EVENTS}),
    "log.json.gz": json.dumps({"Records": EVENTS}),
    "eventbridge.json": lines({"detail-type": "AWS API Call", "detail": r} for r in EVENTS),
}


def read(*paths):
    return assemble_with_documents(load_paths(paths).documents, AT)


def events_in(documents):
    return Records(documents).convert(KIND, dict)


def save_log(path, events):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps({"Records": events}))


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_same_events_account_and_region(name, tmp_path):
    data = FORMS[name].encode()
    (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
    ((snapshot, documents),) = read(tmp_path)
    assert (snapshot.account, snapshot.region, snapshot.has(KIND)) == (ACCOUNT, "us-east-1", True)
    assert events_in(documents) == sorted(map(envelope_of, LAUNCHES), key=lambda e: e["EventId"])


def test_a_log_of_several_accounts_and_regions_is_sorted_out(tmp_path):
    other = denied(AT) | {"recipientAccountId": "444455556666", "awsRegion": "eu-west-1"}
    save_log(tmp_path / "log.json", [*LAUNCHES, other])
    save_log(tmp_path / "ap-south-1" / "quiet.json", OTHERS)
    found = [(s.account, s.region, len(events_in(documents))) for s, documents in read(tmp_path)]
    assert found == [(ACCOUNT, "us-east-1", 2), ("444455556666", "eu-west-1", 1)]


def test_a_log_without_a_launch_proves_nothing(tmp_path):
    shutil.copytree(case_input(HEALTHY), tmp_path, dirs_exist_ok=True)
    save_log(tmp_path / "a.json", OTHERS)
    ((snapshot, _),) = read(tmp_path)
    assert snapshot.coverage[KIND].status is Status.PARTIAL
    assert "a.json holds CloudTrail events, but no launch" in snapshot.coverage[KIND].detail
    (tmp_path / "b.json").write_text('{"Events": []}')
    assert read(tmp_path)[0][0].has(KIND)


def test_cut_output_is_partial_and_a_damaged_event_names_its_file(tmp_path):
    (tmp_path / "e.json").write_text(json.dumps(LOOKUP | {"NextToken": "x"}))
    assert read(tmp_path)[0][0].coverage[KIND].status is Status.PARTIAL
    damaged = envelope(LAUNCHES[0]) | {"CloudTrailEvent": '{"eventName": '}
    (tmp_path / "e.json").write_text(json.dumps({"Events": [damaged]}))
    with pytest.raises(InputError, match=r"e\.json: a CloudTrail event is damaged"):
        read(tmp_path / "e.json")


@pytest.mark.parametrize(
    "data",
    [
        {"Records": [{"eventSource": "aws:s3", "eventName": "ObjectCreated:Put"}]},
        {"Events": [{"EventId": "1", "Message": "An RDS event"}]},
        {"Type": "Function", "Events": []},
        {"detail-type": "AWS API Call", "detail": OTHERS[0]},
    ],
)
def test_look_alikes_are_no_launch_events(data, tmp_path):
    shutil.copytree(case_input(HEALTHY), tmp_path, dirs_exist_ok=True)
    (tmp_path / "other.json").write_text(json.dumps(data))
    assert KIND not in read(tmp_path)[0][0].coverage


def test_the_commands_that_save_events_are_offered_for_instances_in_no_group(tmp_path):
    instance = {
        "InstanceId": "i-1",
        "InstanceType": "g5.xlarge",
        "State": {"Name": "running"},
        "LaunchTime": AT.isoformat(),
        "Placement": {"AvailabilityZone": "us-east-1a"},
        "Tags": [{"Key": "karpenter.sh/nodepool", "Value": "gpu"}],
    }
    (tmp_path / "i.json").write_text(json.dumps({"Reservations": [{"Instances": [instance]}]}))

    def offered():
        ((snapshot, documents),) = read(tmp_path)
        return [c for c in missing_commands(diagnose(snapshot), documents) if "cloudtrail" in c]

    assert len(offered()) == 3
    assert offered()[0].startswith(
        "aws cloudtrail lookup-events --lookup-attributes AttributeKey=EventName,"
        "AttributeValue=CreateFleet --start-time 2026-03-02T10:00:00Z --region us-east-1"
    )
    save_log(tmp_path / "log.json", LAUNCHES)
    assert offered() == []


def test_a_redacted_capture_hides_the_names_inside_events_and_keeps_their_meaning(tmp_path):
    save_log(tmp_path / "in" / "log.json", LAUNCHES)
    instance = {
        "InstanceId": "i-1",
        "Tags": [{"Key": "karpenter.sh/nodepool", "Value": "gpu-east"}],
    }
    (tmp_path / "in" / "i.json").write_text(
        json.dumps({"Reservations": [{"Instances": [instance]}]})
    )
    collection = Collection(ACCOUNT, "us-east-1", AT, load_paths([tmp_path / "in"]).documents, {})
    write_capture(collection, tmp_path / "out", redact=True)

    text = "".join(path.read_text() for path in (tmp_path / "out").iterdir())
    private = ("launcher-role", "alice", "bob", "skunkworks", "gpu-east", "moon", "444455556666")
    assert [word for word in (*private, ACCOUNT, *SECRETS) if word in text] == []
    documents = load_paths([tmp_path / "out"]).documents
    fleet, run = sorted(map(record_of, events_in(documents)), key=lambda r: r["eventName"])
    (saved,) = Records(documents).convert(ResourceType.INSTANCES, dict)
    tags = at(next(named(fleet, "Tag")))
    assert (tags[0], tags[1]["Key"]) == (saved["Tags"][0], "skypilot-cluster-name")
    assert [*named([fleet, run], "errorCode")] == [NO_CAPACITY, "Client.UnauthorizedOperation"]
    assert "karpenter.sh-1.8.1" in fleet["userAgent"]
    assert len(assemble([d for d in documents if "Reservations" not in d.data], None)) == 1


@given(st.integers(1, 80), st.integers(1, 6), st.integers(0, 60))
def test_a_large_fleet_is_bounded_without_hiding_a_subnet_or_a_code(types, subnets, failures):
    names, places = [f"t{n}.large" for n in range(types)], [f"subnet-{n}" for n in range(subnets)]
    errors = [*[(NO_CAPACITY, names[-1])] * failures, ("VcpuLimitExceeded", names[-1])]
    kept = slim(create_fleet(AT, names, places, errors))
    (request,) = at(kept, "requestParameters", "CreateFleetRequest")
    overrides = at(request, "LaunchTemplateConfigs", "Overrides")
    kept_types = {override["InstanceType"] for override in overrides}
    assert len(overrides) == len(kept_types) * subnets <= MOST_OVERRIDES
    assert len(overrides) + request.get("omittedOverrides", 0) == types * subnets
    assert names[-1] in kept_types
    codes = [*named(kept, "errorCode")]
    assert (len(codes), {*codes}) == (min(MOST_ERRORS, len(errors)), {code for code, _ in errors})
    assert slim(kept) == kept


def test_the_marker_of_an_oversized_part_is_kept():
    marker = {"omitted": "true", "originalSize": "131072", "reason": "too large"}
    kept = slim(event("CreateFleet", AT, marker, marker))
    assert kept["requestParameters"] == kept["responseElements"] == marker
