"""Credentials, roles, and the policy that a poll needs."""

import json
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from capacity.aws_calls import CALLS, ON_REQUEST_CALLS
from capacity.collect.access import Access, renewal_command
from capacity.collect.aws import Identity, discovery, identify
from capacity.core.coverage import ResourceType, Status
from dashboard.cli import main
from tests.support.polls import ACCOUNT, BROKEN, Account, poll, records, unread

ROOT = Path(__file__).resolve().parents[2]
OTHER = "444455556666"
ROLE = Access(role_arn=f"arn:aws:iam::{ACCOUNT}:role/nodegap-read", external_id="shared-word")
CONFIG = """
[profile sso]
sso_session = company
sso_account_id = 111122223333
sso_role_name = Reader
[sso-session company]
sso_start_url = http://127.0.0.1:9/start
sso_region = us-east-1
[profile chained]
role_arn = arn:aws:iam::444455556666:role/reader
source_profile = sso
[profile "with keys"]
region = eu-west-1
aws_access_key_id = ASIA444455556666
aws_secret_access_key = x
"""


@pytest.fixture
def profiles(tmp_path, monkeypatch):
    (tmp_path / "config").write_text(CONFIG)
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("HOME", str(tmp_path))


def statuses(collection):
    return {reading.status for reading in collection.coverage.values()}


def printed_policy():
    return json.loads(CliRunner().invoke(main, ["iam-policy"]).output)


def test_the_default_credentials_are_identified(replay):
    replay.show(BROKEN)
    assert identify() == Identity(ACCOUNT, "us-east-1")


def test_a_profile_gives_its_own_account_and_region(replay, profiles, monkeypatch):
    monkeypatch.delenv("AWS_DEFAULT_REGION")
    assert identify(Access(profile="with keys")) == Identity(OTHER, "eu-west-1")


@pytest.mark.parametrize("access", [Access(), ROLE])
def test_without_credentials_nothing_is_read_and_the_remedy_is_named(replay, monkeypatch, access):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    assert identify(access).account is None
    assert "aws configure" in identify(access).problem
    collection = poll(access=access)
    assert (statuses(collection), collection.documents) == ({Status.FAILED}, [])


def test_an_unknown_profile_is_named(replay):
    assert "typo" in poll(access=Access(profile="typo")).coverage[ResourceType.GROUPS].detail


def test_a_role_is_assumed_once_with_its_external_id(replay):
    replay.show(BROKEN)
    collection = poll(access=Access(role_arn=f"arn:aws:iam::{OTHER}:role/r", external_id="word"))
    assert (collection.account, unread(collection)) == (OTHER, {})
    assert records(collection, "AutoScalingGroups") == []
    assumed = [arguments for action, arguments in replay.requests if action == "sts:AssumeRole"]
    assert [arguments["ExternalId"] for arguments in assumed] == ["word"]


def test_a_role_that_is_about_to_expire_is_renewed_in_time(replay):
    replay.show(BROKEN, role_seconds=300)
    assert unread(poll(access=ROLE)) == {}
    assert replay.calls["AssumeRole"] > 1


def test_a_role_that_expires_in_mid_poll_is_assumed_again(replay):
    replay.show(BROKEN, expire_after=6)
    assert unread(poll(access=ROLE)) == {}
    assert replay.calls["AssumeRole"] == 2


def test_a_login_that_expires_in_mid_poll_names_the_command(replay, profiles):
    replay.show(BROKEN, expire_after=4)
    collection = poll(access=Access(profile="with keys"))
    assert statuses(collection) == {Status.OK, Status.EXPIRED}
    assert collection.coverage[ResourceType.ZONES].detail == "aws configure --profile 'with keys'"


@pytest.mark.parametrize("profile", ["sso", "chained"])
def test_a_missing_sso_login_names_the_command(replay, profiles, profile):
    collection = poll(access=Access(profile=profile))
    assert statuses(collection) == {Status.EXPIRED}
    assert collection.coverage[ResourceType.GROUPS].detail == "aws sso login --profile sso"
    assert "aws sso login" in identify(Access(profile=profile)).problem


def test_keys_from_the_environment_are_renewed_there():
    assert renewal_command(Access()).startswith("export AWS_ACCESS_KEY_ID")


def test_a_role_that_may_not_be_assumed_is_denied_throughout(replay):
    replay.show(BROKEN, deny_accounts=[ACCOUNT])
    readings = poll(access=ROLE).coverage.values()
    assert {(r.status, r.action) for r in readings} == {(Status.DENIED, "sts:AssumeRole")}
    assert replay.calls.total() == 1


def test_an_account_that_hangs_is_given_up(replay):
    replay.show(BROKEN, hang_accounts=[ACCOUNT])
    collection = poll(access=ROLE, seconds=0.5)
    assert (statuses(collection), collection.documents) == ({Status.FAILED}, [])


def test_the_wrong_account_is_not_read(replay):
    replay.show(BROKEN)
    collection = poll(access=Access(account_id=OTHER))
    assert (collection.documents, list(replay.calls)) == ([], ["GetCallerIdentity"])
    assert f"{ACCOUNT}, not {OTHER}" in collection.coverage[ResourceType.GROUPS].detail


def test_an_account_that_cannot_be_verified_is_not_read(replay):
    replay.show(BROKEN, deny=["GetCallerIdentity"])
    assert poll(access=Access(account_id=ACCOUNT)).documents == []
    assert unread(poll()) == {ResourceType.IDENTITY: Status.DENIED}


def test_the_policy_allows_exactly_what_a_poll_calls(replay, tmp_path):
    account = Account(replay, tmp_path, BROKEN)
    with account.editing("groups") as groups:
        target = {"CapacityReservationResourceGroupArns": ["arn:aws:resource-groups:::group/g"]}
        groups[0]["CapacityReservationSpecification"] = {"CapacityReservationTarget": target}
        groups.append(groups[0] | {"AutoScalingGroupName": "old", "LaunchConfigurationName": "lc"})
    with account.editing("reservations") as reservations:
        reservations.append(reservations[0] | {"CapacityReservationId": "cr-shared-out"})
        reservations[0]["State"] = "scheduled"
    assert unread(poll()) == {}
    assert discovery.list_accounts(Access(), "us-east-1").accounts
    assert discovery.list_regions(Access(), "us-east-1").regions
    (statement,) = printed_policy()["Statement"]
    called = {action for action, _ in replay.requests}
    # This account has nothing that the rows with a parent would describe.
    unneeded = {call.action for call in CALLS if call.for_each}
    on_request = {call.action for call in ON_REQUEST_CALLS}
    assert not called & on_request
    assert sorted(called | unneeded | on_request) == statement["Action"]
    verbs = ("Describe", "Get", "List", "Lookup")
    assert all(a.partition(":")[2].startswith(verbs) and "*" not in a for a in statement["Action"])


def test_the_role_template_holds_the_policy_and_demands_the_external_id():
    template = yaml.safe_load((ROOT / "deploy/nodegap-role.yaml").read_text())
    role = template["Resources"]["Role"]["Properties"]
    assert [policy["PolicyDocument"] for policy in role["Policies"]] == [printed_policy()]
    trust, tagging = role["AssumeRolePolicyDocument"]["Statement"]
    assert trust["Condition"] == {"StringEquals": {"sts:ExternalId": {"Ref": "ExternalId"}}}
    assert (tagging["Action"], tagging["Principal"]) == ("sts:TagSession", trust["Principal"])
