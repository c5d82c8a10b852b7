import pytest

from tests.support.accounts import (
    FULL,
    THEIRS,
    Account,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)

BLOCKS = "placement-group-blocks-reservation"


def three_of_four(template, message=None, **reservation):
    account = Account()
    account.reservation(free=1, **reservation)
    account.group(4, template=template)
    account.members(3, slot="cr-1")
    account.fails(message or no_capacity())
    return account


@pytest.mark.parametrize("message", [no_capacity(), FULL])
def test_a_group_outside_the_reservation_is_the_cause_of_either_vague_message(message):
    account = three_of_four(target() | in_group(), message)
    account.price("p4d.24xlarge", 21.5)
    assert account.verdicts() == [f"error {BLOCKS}"]
    finding = account.finding(BLOCKS)
    assert (finding.confidence, finding.usd_per_hour) == ("likely", 21.5)
    assert finding.comparison.row("Placement group").verdict == "risk"


def test_an_open_reservation_serves_too_and_a_group_may_be_given_by_id():
    account = three_of_four({"Placement": {"GroupId": "pg-tight"}}, match="open")
    assert account.verdicts() == [f"error {BLOCKS}"]
    assert "tight" in account.finding(BLOCKS).summary


def test_a_reservation_inside_the_same_group_is_not_blamed():
    account = three_of_four(target() | in_group(), PlacementGroupArn=group_arn("tight"))
    assert account.verdicts() == ["error unexplained-shortfall"]


def test_a_shared_reservation_hides_its_group_so_the_cause_is_only_possible():
    account = three_of_four(target() | in_group(), OwnerId=THEIRS)
    assert account.finding(BLOCKS).confidence == "possible"


def test_a_specific_message_outranks_the_placement_group():
    account = three_of_four(target() | in_group(), "The key pair ops does not exist.")
    assert account.verdicts() == ["error launch-template-invalid", f"warning {BLOCKS}"]


def test_with_no_slot_free_the_reservation_is_simply_full():
    account = Account()
    account.reservation(total=3, free=0)
    account.group(4, template=target() | in_group())
    account.members(3, slot="cr-1")
    account.fails(FULL)
    assert account.verdicts() == ["error reservation-exhausted", f"warning {BLOCKS}"]


def test_the_group_own_placement_group_overrides_the_template():
    account = three_of_four(target() | in_group(), PlacementGroupArn=group_arn("tight"))
    account.last["PlacementGroup"] = "other"
    assert account.verdicts() == [f"error {BLOCKS}"]
    assert "--placement-group ''" in account.finding(BLOCKS).fix.snippet


@pytest.mark.parametrize(
    ("version", "blamed"),
    [("1", False), ("$Default", False), (None, False), ("$Latest", True), ("2", True)],
)
def test_a_pool_is_judged_by_the_version_that_it_uses(version, blamed):
    account = three_of_four(target())
    account.last["LaunchTemplate"]["Version"] = version
    account.template("pool", version=2, default=False, made=30, **target() | in_group())
    assert (f"error {BLOCKS}" in account.verdicts()) == blamed


def test_a_template_change_just_before_the_trouble_is_shown():
    account = three_of_four(target())
    account.last["LaunchTemplate"]["Version"] = "2"
    account.template("pool", version=2, made=30, UserData="c2VjcmV0", **target() | in_group())
    change = account.finding(BLOCKS).template_change
    assert change.differences == (("Placement.GroupName", None, "tight"),)
    assert change.by.endswith("role/deploy")


@pytest.mark.parametrize("short_of_capacity", [True, False])
def test_a_capacity_block_counts_as_in_no_placement_group(short_of_capacity):
    template = target() | in_group() | {"InstanceMarketOptions": {"MarketType": "capacity-block"}}
    message = () if short_of_capacity else ("Unheard of.",)
    account = three_of_four(template, *message, ReservationType="capacity-block")
    assert f"{'error' if short_of_capacity else 'warning'} {BLOCKS}" in account.verdicts()


def test_a_pool_at_zero_gets_only_a_warning():
    account = Account()
    account.reservation(PlacementGroupArn=group_arn("other"))
    account.group(0, template=target() | in_group())
    assert sorted(account.verdicts()) == [f"warning {BLOCKS}", "warning reservation-idle"]


def test_a_pool_that_opts_out_is_not_served():
    account = three_of_four(prefer("none") | in_group(), match="open")
    assert account.verdicts() == ["error reservation-opted-out"]


@pytest.mark.parametrize(
    ("group", "zones", "verdicts"),
    [
        ("tight", "ab", ["warning placement-group-spans-zones"]),
        ("tight", "a", []),
        ("apart", "ab", []),
    ],
)
def test_only_a_cluster_group_must_keep_to_one_zone(group, zones, verdicts):
    account = Account()
    account.group(2, zones, template=in_group(group))
    account.members(2)
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(
    ("desired", "cause"), [(9, "placement-group-limit"), (7, "insufficient-capacity")]
)
def test_a_spread_group_holds_seven_in_a_zone(desired, cause):
    account = Account()
    account.group(desired, template=in_group("apart"))
    account.members(desired - 2)
    account.fails(no_capacity())
    assert account.verdicts() == [f"error {cause}"]


def test_a_burstable_type_cannot_join_a_cluster_group():
    account = Account()
    account.group(1, template=in_group() | {"InstanceType": "t3.large"})
    account.fails("The requested configuration is currently not supported.")
    assert account.verdicts() == ["error placement-group-limit"]
