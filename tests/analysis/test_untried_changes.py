"""Saved files in which the launch template is newer than the failures."""

import pytest

from tests.support.accounts import GPU, Account, in_group, no_capacity, target
from tests.support.cloudtrail import LAUNCHERS

PLACEMENT = "placement-group-blocks-reservation"
WAITING = "A setting changed at 2 Mar 11:58 UTC, with no launch tried since."


def reserved():
    account = Account()
    account.price(GPU, 20)
    account.reservation(total=5, free=3)
    return account


def group_that_failed(minutes=4, **template):
    account = reserved()
    account.group(5, version="$Latest", template=target() | in_group() | template)
    account.members(2, slot="cr-1")
    account.fails(no_capacity(), minutes, 30)
    return account


def cause_of(account):
    (cause,) = account.diagnose().causes().values()
    return cause


def assert_waits_with_its_cause(account):
    diagnosis = account.diagnose()
    (cause,) = diagnosis.causes().values()
    assert (cause.rule, cause.usd_per_hour) == (PLACEMENT, 60)
    assert cause.summary.endswith(WAITING)
    assert "Wait for the next launch" in cause.fix.summary and not cause.fix.snippet
    assert PLACEMENT not in [entry.rule for entry in diagnosis.ruled_out[cause.subject]]


@pytest.mark.parametrize("under_eks", [False, True])
def test_a_group_keeps_the_cause_that_the_new_version_removes(under_eks):
    account = group_that_failed()
    if under_eks:
        account.node_group()
    account.template("pool", 2, default=False, made=2, **target())
    assert_waits_with_its_cause(account)


@pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)
def test_so_does_every_other_launcher(launcher):
    account = reserved()
    launcher.template(account, **target(), **in_group())
    launcher.launch(account, 200, 2, 2, slot="cr-1")
    launcher.launch(account, 4, 3, error=("InsufficientInstanceCapacity", no_capacity()))
    launcher.template(account, version=2, default=False, made=2, **target())
    assert_waits_with_its_cause(account)


def test_a_failure_after_the_change_is_judged_by_the_new_version():
    account = group_that_failed(minutes=1)
    account.template("pool", 2, default=False, made=2, **target())
    assert (cause_of(account).rule, cause_of(account).untried) == ("unexplained-shortfall", None)


def test_a_version_that_keeps_the_fault_keeps_the_fix():
    account = group_that_failed()
    account.template("pool", 2, default=False, made=2, KeyName="ops", **target(), **in_group())
    cause = cause_of(account)
    assert (cause.rule, cause.untried) == (PLACEMENT, None)


def test_a_version_that_cannot_work_is_the_cause_at_once():
    account = group_that_failed()
    account.template("pool", 2, default=False, made=2, **target("cr-gone"))
    assert cause_of(account).rule == "reservation-inactive"


def test_without_the_version_that_failed_nothing_is_ruled_out():
    account = group_that_failed()
    account.records["LaunchTemplateVersions"].clear()
    account.template("pool", 2, made=2, **target())
    diagnosis = account.diagnose()
    cause = diagnosis.causes()["pool"]
    assert cause.summary.endswith(WAITING) and "Support" not in cause.fix.summary
    assert diagnosis.ruled_out["pool"] == []
