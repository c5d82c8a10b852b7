"""The calls that show whether a node role may join its cluster."""

import pytest

from capacity.core.coverage import Status
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.autoscaled import role
from tests.support.polls import Account, poll, records, unread

CASE, BACK = "second-group-missing-from-aws-auth", "eksctl-dev-nodegroup-back-NodeGroup-Q7K2M"
CALLS = ("ListAccessEntries", "ListInstanceProfiles")


@pytest.fixture
def account(replay, tmp_path):
    served = Account(replay, tmp_path / "account", CASE)
    profile = {"InstanceProfileName": "dev-back-node", "Path": "/"}
    profile["Roles"] = [{"Arn": role("back"), "Description": "not kept"}]
    served.write("profiles", {"InstanceProfiles": [profile]})
    served.write("entries", {"accessEntries": [role("front")]})
    return served


def with_mode(account, mode):
    account.write("eks", {"cluster": {"name": "dev", "accessConfig": {"authenticationMode": mode}}})


def test_roles_and_entries_are_read_once_and_then_reused(account, replay):
    with_mode(account, "API")
    cache = {"first": None}
    poll(cache)
    collection = poll(cache)
    state = read_collection(collection).kubernetes
    assert (state.node_roles[BACK], state.access["dev"].entries) == (role("back"), {role("front")})
    assert [replay.calls[name] for name in CALLS] == [1, 1]
    assert "not kept" not in str(records(collection, "InstanceProfiles"))


def test_neither_is_asked_for_without_need(account, replay):
    poll()
    assert [replay.calls[name] for name in CALLS] == [0, 0]
    with_mode(account, "CONFIG_MAP")
    assert read_collection(poll()).kubernetes.access["dev"].entries is None
    assert [replay.calls[name] for name in CALLS] == [0, 1]


def test_a_role_that_lacks_both_actions_loses_nothing_else(account, replay):
    with_mode(account, "API")
    allowed = diagnose(read_collection(poll()))
    replay.configure(deny=list(CALLS))
    collection = poll()
    assert unread(collection) == dict.fromkeys(
        ("access-entries", "instance-profiles"), Status.DENIED
    )
    denied = diagnose(read_collection(collection))
    assert (denied.health, denied.blind_rules) == (allowed.health, allowed.blind_rules)
    assert denied.snapshot.kubernetes.access["dev"].entries is None
