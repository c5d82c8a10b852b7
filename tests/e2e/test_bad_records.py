"""One record with an absurd value costs only itself, on both databases."""

import json
import secrets

import pytest

from tests.support.cases import AT
from tests.support.polls import BROKEN, Account

LONG = secrets.token_hex(4000)  # random, so that PostgreSQL cannot compress it into its index


@pytest.fixture(params=["sqlite", "postgresql"])
def site(site, request):
    if request.param == "postgresql":
        site.use(request.getfixturevalue("postgres"))
    return site


def add_groups(account, *changes):
    with account.editing("groups") as groups:
        like = groups[0] | {"Instances": [], "DesiredCapacity": 0, "Tags": []}
        groups += (like | {"AutoScalingGroupName": f"odd-{n}"} | x for n, x in enumerate(changes))


def tagged(key, value):
    return {"Tags": [{"Key": key, "Value": value}]}


def open_subjects(site):
    return {incident["subject"] for incident in site.incidents() if incident["state"] == "open"}


def test_a_poll_survives_absurd_counts(site, replay, tmp_path):
    account = Account(replay, tmp_path / "account", BROKEN)
    add_groups(
        account,
        tagged("nodegap:intended", "300000000"),
        tagged("nodegap:intended", "9" * 20),
        {"DesiredCapacity": 2**31 - 1},
    )
    site.run("source", "add", "prod", "--region", "us-east-1")
    for _ in range(2):
        site.run("poll")
    assert open_subjects(site) == {"study/workers", "odd-0", "odd-2"}
    assert not [message for message in replay.slack if "Lost sight" in message["text"]]


def test_an_import_survives_text_that_cannot_be_stored(site, replay, tmp_path):
    account = Account(replay, tmp_path / "account", BROKEN)
    add_groups(
        account,
        tagged("team", "half \ud83d a pair"),
        {"AutoScalingGroupName": "nul\0name", "DesiredCapacity": 2},
        {"AutoScalingGroupName": LONG, "DesiredCapacity": 10**30},
    )
    with account.editing("activities") as activities:
        activities.append(activities[0] | {"ActivityId": LONG, "AutoScalingGroupName": LONG})
    with account.editing("reservations") as reservations:
        reservations.append(reservations[0] | {"CapacityReservationId": LONG, "InstanceType": LONG})
    for _ in range(2):
        site.run("import", account.folder, "--at", AT.isoformat())
    subjects = open_subjects(site)
    assert len(subjects) == 3
    assert {"study/workers", "nul\ufffdname"} < subjects
    report = site.run(
        "diagnose", account.folder, "--at", AT.isoformat(), "--format", "json", expect=1
    )
    assert len(json.JSONDecoder().raw_decode(report)[0]["pools"]) == 4
