"""A poll goes on without a record that cannot be read, and says so."""

import pytest

from tests.support.accounts import Account, no_capacity
from tests.support.cloudtrail import LAUNCHERS, edit_event


def short_group():
    account = Account()
    account.group(2)
    account.fails(no_capacity())
    return account


def test_an_unreadable_instance_hides_no_other_pools_error():
    account = short_group()
    account.instance(LaunchTime="yesterday")
    diagnosis = account.diagnose()
    assert diagnosis.causes()["pool"].rule == "insufficient-capacity"
    status = diagnosis.snapshot.coverage["instances"]
    assert (status.status, "yesterday" in status.detail) == ("partial", True)


@pytest.mark.parametrize("count", ["many", "1e999", 10**40, -3])
def test_a_callers_absurd_count_is_taken_as_unknown(count):
    account, script = short_group(), LAUNCHERS["script"]
    event = script.launch(
        account, 2, 1, error=("InvalidParameterValue", "Invalid value for maxCount")
    )
    edit_event(event, requestParameters={"instancesSet": {"items": [{"maxCount": count}]}})
    diagnosis = account.diagnose()
    assert diagnosis.snapshot.coverage["launch-events"].ok
    assert {pool.requested for pool in diagnosis.snapshot.pools} == {1, 2}


@pytest.mark.parametrize("value", ["lots", "-1", "9" * 5000])
def test_an_intended_count_that_is_no_count_is_reported(value):
    account = Account()
    account.group(0, Tags=[{"Key": "nodegap:intended", "Value": value}])
    unchecked = account.diagnose().unchecked_for("pool")
    assert any("nodegap:intended" in entry.reason for entry in unchecked)
