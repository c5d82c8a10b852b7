"""Which of several faults of one short pool is called its root cause."""

import pytest

from capacity.analysis import engine
from capacity.rules import RULES
from tests.support.accounts import FULL, GPU, Account, group_arn, in_group, no_capacity, target

QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 96 allows."
NO_ADDRESSES = "There are not enough free addresses in subnet 'subnet-a' to satisfy the request."
NO_IMAGE = "The image id '[ami-gone]' does not exist"
SUSPENDED = [{"ProcessName": "Launch", "SuspensionReason": "User suspended"}]


def suspended_beside_a_quota(account):
    account.group(4, SuspendedProcesses=SUSPENDED)
    account.fails(QUOTA)


def quota_beside_a_reservation_in_another_zone(account):
    account.reservation(zone="b")
    account.group(4, template=target())
    account.fails(QUOTA)


def two_specific_messages(account):
    account.group(4)
    account.fails(NO_ADDRESSES, 1)
    account.fails(QUOTA, 1.1)


def addresses_and_an_image(account):
    account.group(4)
    account.fails(NO_ADDRESSES, 1)
    account.fails(NO_IMAGE, 1.1)


def two_contradictions(account):
    account.reservation(zone="b", PlacementGroupArn=group_arn("other"))
    account.group(4, template=target() | in_group())
    account.fails(FULL)


def two_circumstances(account):
    account.reservation(match="open")
    account.reservation(id="cr-2")
    account.group(4, template=in_group())
    account.fails(no_capacity())


def two_symptoms(account):
    account.reservation(total=2, free=0)
    account.group(4, template=target())
    account.members(2, slot="cr-1")
    account.fails(no_capacity(GPU))


STORIES = [
    (suspended_beside_a_quota, "launch-suspended", "quota-exceeded"),
    (quota_beside_a_reservation_in_another_zone, "quota-exceeded", "reservation-mismatch"),
    (two_specific_messages, "quota-exceeded", "subnet-exhausted"),
    (addresses_and_an_image, "launch-template-invalid", "subnet-exhausted"),
    (two_contradictions, "placement-group-blocks-reservation", "reservation-mismatch"),
    (two_circumstances, "placement-group-blocks-reservation", "reservation-not-targeted"),
    (two_symptoms, "reservation-exhausted", None),
]


@pytest.mark.parametrize(("story", "cause", "demoted"), STORIES)
def test_one_fault_is_the_cause_and_the_other_a_warning(story, cause, demoted):
    account = Account()
    story(account)
    errors = [verdict for verdict in account.verdicts() if verdict.startswith("error")]
    assert errors == [f"error {cause}"]
    assert demoted is None or f"warning {demoted}" in account.verdicts()


@pytest.mark.parametrize("story", [story for story, *_ in STORIES])
def test_the_order_of_the_rules_decides_nothing(story):
    account = Account()
    story(account)
    snapshot = account.diagnose().snapshot
    assert engine.run(RULES[::-1], snapshot) == engine.run(RULES, snapshot)


def test_no_two_rules_share_a_priority():
    assert len({rule.priority for rule in RULES}) == len(RULES)
