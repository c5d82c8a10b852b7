"""`nodegap preflight`, on saved files and against AWS on loopback."""

import json

import pytest

from tests.support.cases import AT, case_input
from tests.support.commands import nodegap
from tests.support.polls import BROKEN, HEALTHY, Account, poll

ON_REQUEST = ("DescribeCapacityBlockOfferings", "GetSpotPlacementScores")


def run(pool, case, *words):
    return nodegap("preflight", pool, case_input(case), "--at", AT.isoformat(), *words)


@pytest.mark.parametrize(
    ("pool", "case", "words", "code", "said"),
    [
        ("study/workers", BROKEN, ["--count", 16], 1, "placement-group-blocks-reservation"),
        ("study/workers", HEALTHY, ["--count", 16], 0, "Go: "),
        ("study/workers", HEALTHY, ["--count", 99], 1, "pool-at-max"),
        ("ml/block", "block-not-started", [], 1, "reservation-not-started"),
        ("ml/block", "block-not-started", ["--when", "2026-03-03T12:00Z"], 0, "4  Assured"),
        ("ml/block", "block-not-started", ["--when", "2026-03-06"], 1, "reservation-ending"),
        ("lab/gpu", "eksctl-against-the-account", [], 1, "reservation-mismatch"),
        ("lab/gpu", "eksctl-managed-efa", [], 0, "Unknown: "),
        ("lab/gpu", "eksctl-managed-efa", ["--fail-on", "unknown"], 1, "Unknown: "),
    ],
)
def test_verdicts_and_exit_codes(pool, case, words, code, said):
    result = run(pool, case, *words)
    assert result.exit_code == code
    assert said in result.stdout


def test_json():
    report = json.loads(run("study/workers", BROKEN, "--format", "json").stdout)
    (pool,) = report["pools"]
    assert (report["verdict"], report["rules"]) == ("no-go", ["placement-group-blocks-reservation"])
    assert [pool[key] for key in ("count", "running", "assured", "stopped")] == [16, 11, 0, 5]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        (["study/wrokers"], "Did you mean study/workers?"),
        (["workers"], "Did you mean study/workers?"),
        (["zzz"], "Pools: study/workers"),
        (["study/workers", "--count", 0], "--count"),
        (["study/workers", "--count", 10**6], "At most 10,000"),
        (["study/workers", "--when", "soon"], "'soon' is not a time"),
        (["study/workers", "--offers"], "needs --live"),
        (["study/workers", "missing.json"], "missing.json"),
    ],
)
def test_what_cannot_be_used_exits_2(words, said):
    result = run(words[0], HEALTHY, *words[1:])
    assert (result.exit_code, result.stdout) == (2, "")
    assert said in result.stderr


@pytest.fixture
def for_sale(replay, tmp_path):
    offering = {
        "CapacityBlockOfferingId": "cbo-1",
        "InstanceType": "p5.48xlarge",
        "AvailabilityZone": "us-east-1b",
        "InstanceCount": 4,
        "StartDate": "2026-03-04T11:30:00+00:00",
        "CapacityBlockDurationHours": 24,
        "UpfrontFee": "3020.54",
        "CurrencyCode": "USD",
    }
    score = {"Region": "us-east-1", "AvailabilityZoneId": "use1-az3", "Score": 3}
    account = Account(replay, tmp_path, "block-not-started")
    account.write("offers", {"CapacityBlockOfferings": [offering], "SpotPlacementScores": [score]})
    with account.editing("instance-types") as types:
        for each in types:
            each["SupportedUsageClasses"] = ["capacity-block", "on-demand", "spot"]


def test_offers_are_read_only_on_request(replay, for_sale):
    poll()
    nodegap("preflight", "ml/block")
    assert not any(replay.calls[name] for name in ON_REQUEST)

    text = nodegap("preflight", "ml/block", "--offers", "--block-hours", 48).stdout
    assert "cbo-1 is for sale: 4 × p5.48xlarge in us-east-1b (not a zone of the pool)" in text
    assert "Spot placement score in us-east-1a: 3 of 10." in text
    asked = dict(replay.requests)
    assert asked[f"ec2:{ON_REQUEST[0]}"]["CapacityDurationHours"] == 48
    assert asked[f"ec2:{ON_REQUEST[1]}"]["TargetCapacity"] == 4
    report = json.loads(nodegap("preflight", "ml/block", "--offers", "--format", "json").stdout)
    assert report["pools"][0]["offers"]["capacity_blocks"][0]["fee"] == "3020.54 USD"


def test_a_role_without_those_actions_still_gets_its_answer(replay, for_sale):
    replay.configure(deny=list(ON_REQUEST))
    result = nodegap("preflight", "ml/block", "--offers")
    assert result.exit_code == 1
    assert all(f"allow ec2:{name}" in result.stdout for name in ON_REQUEST)
