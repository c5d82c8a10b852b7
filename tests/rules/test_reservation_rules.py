import shlex

import pytest

from capacity.analysis import matching
from tests.support.accounts import (
    FULL,
    GPU,
    THEIRS,
    Account,
    ago,
    group_arn,
    no_capacity,
    prefer,
    target,
)

BLOCK = {"ReservationType": "capacity-block"}
BLOCK_MARKET = {"InstanceMarketOptions": {"MarketType": "capacity-block"}}
STANDBY = {"Tags": [{"Key": "nodegap:standby", "Value": "true"}]}
GROUP_ARN = "arn:aws:resource-groups:us-east-1:111122223333:group/gpus"
TO_GROUP = {
    "CapacityReservationSpecification": {
        "CapacityReservationTarget": {"CapacityReservationResourceGroupArn": GROUP_ARN}
    }
}


def on_group(preference, *ids):
    spec = {"CapacityReservationPreference": preference}
    spec["CapacityReservationTarget"] = {"CapacityReservationIds": list(ids)}
    return {"CapacityReservationSpecification": spec}


def buying(template=None, group=None, **reservation):
    """A full pool of four On-Demand nodes beside four idle slots."""
    account = Account()
    account.reservation(**reservation)
    account.group(4, template=template, **group or {})
    account.members(4)
    return account


def test_paying_beside_an_unnamed_targeted_reservation_is_an_error():
    assert buying().verdicts() == ["error reservation-not-targeted"]


def test_slots_that_another_pool_claims_are_not_for_this_one():
    account = buying()
    account.group(0, name="training", template=target())
    assert account.verdicts() == ["warning reservation-idle"]


def test_spot_never_uses_a_reservation():
    account = Account()
    account.reservation()
    account.group(2, types=[GPU], mix={"OnDemandPercentageAboveBaseCapacity": 0})
    account.members(2, InstanceLifecycle="spot")
    assert account.verdicts() == ["warning reservation-idle"]


@pytest.mark.parametrize("template", [None, prefer("none")])
def test_standby_slots_raise_nothing(template):
    assert buying(template, **STANDBY).verdicts() == []


def test_none_on_the_group_overrides_a_target_in_the_template():
    account = buying(target(), on_group("none"))
    assert account.verdicts() == ["error reservation-opted-out"]
    assert "nodegap:standby" in account.finding("reservation-opted-out").fix.summary


def test_opting_out_beside_slots_in_another_zone_wastes_nothing():
    account = buying(prefer("none"), match="open", zone="b")
    assert account.verdicts() == ["warning reservation-idle"]
    assert any("subnet-b" in item.text for item in account.finding("reservation-idle").evidence)


def test_instances_of_no_group_are_judged_too():
    account = Account()
    account.reservation(match="open")
    account.instance(**prefer("none"))
    account.price(GPU, 20)
    costs = [(f.rule, f.subject, f.usd_per_hour) for f in account.diagnose().findings]
    assert costs == [("reservation-opted-out", f"ungrouped/{GPU}", 20)]


def test_two_pools_that_waste_the_same_slots_are_charged_once():
    account = buying(prefer("none"), match="open")
    account.group(4, name="second", template=prefer("none"))
    account.members(4)
    account.price(GPU, 10)
    assert sum(f.usd_per_hour or 0 for f in account.diagnose().findings) == 40


@pytest.mark.parametrize(
    ("groups", "verdicts"),
    [([], ["error reservation-not-targeted"]), (None, ["warning reservation-idle"])],
)
def test_a_resource_group_must_be_known_to_lack_the_reservation(groups, verdicts):
    account = buying(TO_GROUP)
    if groups is not None:
        account.extra.append({"CapacityReservationGroups": groups, "CapacityReservationId": "cr-1"})
    assert account.verdicts() == verdicts


def test_a_reservation_in_the_targeted_resource_group_serves():
    account = Account()
    account.reservation(free=2)
    account.extra.append({"CapacityReservationGroups": [{"GroupArn": GROUP_ARN}]})
    account.group(4, "ab", template=TO_GROUP)
    account.members(2, slot="cr-1")
    account.members(2, zone="b")
    assert account.verdicts() == ["error reservation-zone-balance"]


def test_other_zones_are_no_fault_once_the_reservation_is_full():
    account = Account()
    account.reservation(total=2, free=0, match="open")
    account.group(4, "ab")
    account.members(2, slot="cr-1")
    account.members(2, zone="b")
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("image", "reserved", "differs"),
    [
        ("Red Hat BYOL Linux", "Linux/UNIX", False),
        ("Red Hat Enterprise Linux with HA", "RHEL with HA", False),
        ("SQL Server Standard", "Linux with SQL Server Standard", False),
        ("Windows BYOL", "Windows", True),
        ("Ubuntu Pro", "Linux/UNIX", True),
    ],
)
def test_platforms_are_compared_across_their_two_vocabularies(image, reserved, differs):
    account = buying({"ImageId": "ami-x"}, match="open", InstancePlatform=reserved)
    account.image("ami-x", image)
    assert ("error reservation-mismatch" in account.verdicts()) == differs


@pytest.mark.parametrize(
    ("reservation", "named"),
    [
        ({"InstanceType": "p5.48xlarge"}, "p5.48xlarge"),
        ({"Tenancy": "dedicated"}, "dedicated"),
        ({"zone": "b"}, "use1-az2"),
    ],
)
def test_a_target_that_differs_is_named_with_both_values(reservation, named):
    account = Account()
    account.reservation(**reservation)
    account.group(4, template=target())
    account.fails(FULL)
    assert account.verdicts() == ["error reservation-mismatch"]
    assert named in account.finding("reservation-mismatch").summary


@pytest.mark.parametrize(
    ("group", "verdicts"),
    [({}, ["error reservation-mismatch"]), (on_group("capacity-reservations-first"), [])],
)
def test_a_subnet_in_another_zone_matters_only_without_a_fallback(group, verdicts):
    account = Account()
    account.reservation(free=0)
    account.group(4, "ab", template=target(), **group)
    account.members(4, slot="cr-1")
    assert account.verdicts() == verdicts


def test_a_shared_reservation_matches_by_zone_id_whatever_its_zone_name():
    account = Account()
    account.reservation(free=0, OwnerId=THEIRS, AvailabilityZone="us-east-1c")
    account.group(4, template=target())
    account.members(4, slot="cr-1")
    assert account.verdicts() == []


def test_each_override_may_bring_its_own_template_and_target():
    account = Account()
    account.reservation(total=2, free=0)
    account.reservation(total=2, free=0, id="cr-2", zone="b", InstanceType="p5.48xlarge")
    account.template("second", **target("cr-2"))
    own = {
        "InstanceType": "p5.48xlarge",
        "LaunchTemplateSpecification": {"LaunchTemplateName": "second"},
    }
    account.group(4, "ab", types=[GPU, own], template=target())
    account.members(2, slot="cr-1")
    account.members(2, slot="cr-2", zone="b", type="p5.48xlarge")
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("group", "message", "cause"),
    [
        (on_group("capacity-reservations-only", "cr-1"), FULL, "reservation-exhausted"),
        (on_group("capacity-reservations-first", "cr-1"), no_capacity(), "insufficient-capacity"),
    ],
)
def test_a_full_reservation_is_the_cause_only_where_it_must_be_used(group, message, cause):
    account = Account()
    account.reservation(free=0, OwnerId=THEIRS)
    account.group(3, **group)
    account.members(1, slot="cr-1")
    account.fails(message)
    assert account.verdicts() == [f"error {cause}"]


def test_slots_held_elsewhere_are_named():
    account = Account()
    account.reservation(free=0, match="open")
    account.instance(slot="cr-1")
    account.group(3, template=prefer("capacity-reservations-only"))
    account.members(1, slot="cr-1")
    account.fails(FULL)
    text = " ".join(item.text for item in account.finding("reservation-exhausted").evidence)
    assert f"ungrouped/{GPU} holds 1" in text
    assert "other accounts, or instances that were not read, hold 2" in text


@pytest.mark.parametrize("state", ["expired", "cancelled", "payment-failed", None])
def test_a_target_that_is_gone(state):
    account = Account()
    if state:
        account.reservation(free=0, State=state)
    account.group(2, template=target())
    account.fails(FULL)
    assert account.verdicts() == ["error reservation-inactive"]


def test_a_target_that_is_gone_does_not_yet_bite_a_full_pool():
    assert buying(target(), State="expired").verdicts() == ["warning reservation-inactive"]


def test_a_state_that_aws_has_not_invented_yet_is_not_called_inactive():
    assert buying(target(), State="hibernating").verdicts() == []


@pytest.mark.parametrize(
    ("reservation", "template", "wrong"),
    [
        (BLOCK, {}, True),
        ({}, BLOCK_MARKET, True),
        (BLOCK, BLOCK_MARKET, False),
        ({"Interruptible": True}, {}, True),
    ],
)
def test_the_market_type_must_suit_the_target(reservation, template, wrong):
    account = Account()
    account.reservation(**reservation)
    account.group(4, template=target() | template)
    account.fails(FULL)
    assert ("error capacity-block-market-type" in account.verdicts()) == wrong


def test_distribution_segments_stand_in_for_the_market_type():
    account = Account()
    account.reservation(free=0, **BLOCK)
    mix = {"DistributionSegments": [{"TargetCapacityTypes": ["capacity-block", "on-demand"]}]}
    account.group(4, types=[GPU], mix=mix, **on_group("default", "cr-1"))
    account.members(4, slot="cr-1", InstanceLifecycle="capacity-block")
    assert account.verdicts() == []


@pytest.mark.parametrize(("started", "verdicts"), [(2, []), (45, ["error unexplained-shortfall"])])
def test_failures_from_before_a_block_started_are_history(started, verdicts):
    account = Account()
    account.reservation(StartDate=ago(started), **BLOCK)
    account.group(4, template=target() | BLOCK_MARKET)
    account.fails("Your Capacity Block reservation cr-1 is not active yet.", started + 1)
    assert account.verdicts() == verdicts
    assert "reservation-not-started" not in {f.rule for f in account.diagnose().findings}


@pytest.mark.parametrize(
    ("hours", "template", "verdicts"),
    [(30, None, ["warning reservation-unclaimed"]), (60, None, []), (30, target(), [])],
)
def test_a_start_within_two_days_needs_a_claim(hours, template, verdicts):
    account = Account()
    account.reservation(free=0, State="scheduled", StartDate=ago(-60 * hours))
    account.group(0, template=template)
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(("hours", "verdicts"), [(5, ["warning reservation-ending"]), (30, [])])
def test_an_occupied_block_warns_a_day_before_its_drain(hours, verdicts):
    account = Account()
    account.reservation(free=0, EndDate=ago(-60 * hours), **BLOCK)
    account.group(4, template=target() | BLOCK_MARKET)
    account.members(4, slot="cr-1", InstanceLifecycle="capacity-block")
    assert account.verdicts() == verdicts
    if verdicts:
        assert "begins at 2026-03-02 16:30 UTC" in account.finding("reservation-ending").summary


def test_the_planned_drain_is_no_shortfall():
    account = Account()
    account.reservation(EndDate=ago(-20), **BLOCK)
    account.group(4, template=target() | BLOCK_MARKET)
    account.fails(FULL, 1)
    assert account.verdicts() == ["warning reservation-ending"]


@pytest.mark.parametrize(
    ("owner", "verdicts"), [({}, ["warning reservation-idle"]), ({"OwnerId": THEIRS}, [])]
)
def test_only_slots_that_we_pay_for_are_idle(owner, verdicts):
    account = Account()
    account.reservation(**owner)
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(
    ("types", "strategy", "wasted"),
    [
        (["g5.12xlarge", GPU], "prioritized", True),
        ([GPU, "g5.12xlarge"], "lowest-price", True),
        ([GPU, "g5.12xlarge"], "prioritized", False),
    ],
)
def test_order_or_strategy_passes_over_the_reserved_type(types, strategy, wasted):
    account = Account()
    account.reservation(match="open")
    account.group(4, types=types, mix={"OnDemandAllocationStrategy": strategy})
    account.members(4, type="g5.12xlarge")
    assert ("error reserved-type-not-first" in account.verdicts()) == wasted


@pytest.mark.parametrize(
    ("tags", "words"),
    [
        ({"alpha.eksctl.io/cluster-name": "lab"}, "capacityReservationID: cr-1"),
        ({"ManagedBy": "Terraform"}, 'capacity_reservation_ids = ["cr-1"]'),
        ({"aws:cloudformation:stack-name": "gpu"}, "CapacityReservationIds:\n    - cr-1"),
        ({}, "aws autoscaling update-auto-scaling-group"),
    ],
)
def test_the_fix_speaks_the_tool_that_made_the_pool(tags, words):
    tagged = {"Tags": [{"Key": key, "Value": value} for key, value in tags.items()]}
    account = buying(group=tagged, total=5)
    assert words in account.finding("reservation-not-targeted").fix.snippet


def test_a_name_stays_one_word_in_a_command():
    name = "a b'; $(reboot) `x`"
    fix = buying(group={"name": name}, total=5).finding("reservation-not-targeted").fix
    assert name in shlex.split(fix.snippet)


def test_explain_gives_the_blocking_attribute_and_the_smallest_change():
    snapshot = buying(match="open", zone="b").diagnose().snapshot
    for subject in (snapshot.pools[0], snapshot.pools[0].instances[0]):
        (row,) = matching.explain(
            subject, snapshot.reservations["cr-1"], snapshot.subnets.values()
        ).blockers
        assert row.name == "Zone"
        assert "subnet-b" in row.change


def test_any_cause_is_charged_with_the_slots_that_it_keeps_idle():
    account = Account()
    account.reservation()
    account.price(GPU, 10)
    account.group(3, template=target())
    account.fails("The key pair ops does not exist.")
    costs = [(finding.rule, finding.usd_per_hour) for finding in account.diagnose().findings]
    assert costs == [("launch-template-invalid", 30)]


def test_a_block_past_its_end_is_inactive_before_aws_says_so():
    account = Account()
    account.reservation(EndDate=ago(5), **BLOCK)
    account.group(4, template=target() | BLOCK_MARKET)
    account.fails(FULL, 1)
    assert account.verdicts() == ["error reservation-inactive"]


def test_occupants_show_that_a_reservation_is_in_the_targeted_resource_group():
    account = Account()
    account.reservation(free=1)
    account.group(4, template=TO_GROUP | {"Placement": {"GroupName": "tight"}})
    account.members(3, slot="cr-1", **TO_GROUP)
    account.fails(no_capacity())
    assert account.verdicts() == ["error placement-group-blocks-reservation"]


def test_the_account_that_holds_the_slots_is_named_where_usage_was_read():
    account = Account()
    account.reservation(free=0)
    usage = [{"AccountId": THEIRS, "UsedInstanceCount": 4}]
    account.extra.append({"CapacityReservationId": "cr-1", "InstanceUsages": usage})
    account.group(1, template=target())
    account.fails(FULL)
    texts = [item.text for item in account.finding("reservation-exhausted").evidence]
    assert f"Slots in use in cr-1: account {THEIRS} holds 4." in texts


@pytest.mark.parametrize(("minutes", "verdicts"), [(5, []), (90, ["error reservation-inactive"])])
def test_a_reservation_long_past_its_start_is_no_longer_an_excuse(minutes, verdicts):
    account = Account()
    account.reservation(free=0, State="scheduled", StartDate=ago(minutes))
    account.group(4, template=target())
    account.fails(FULL, 1)
    assert account.verdicts() == verdicts


def test_aws_is_not_blamed_beside_an_idle_block_that_the_pool_could_target():
    account = Account()
    account.reservation(ReservationType="capacity-block", EndDate=ago(-5000))
    account.group(3)
    account.fails(no_capacity())
    assert account.verdicts() == ["error reservation-not-targeted"]
    change = account.finding("reservation-not-targeted").fix.change
    assert (change.reservation_id, change.market) == ("cr-1", "capacity-block")


def test_a_block_is_not_urged_on_a_pool_that_has_its_nodes():
    account = Account()
    account.reservation(ReservationType="capacity-block", EndDate=ago(-5000))
    account.group(3)
    account.members(3)
    assert account.verdicts() == ["warning reservation-idle"]


def test_aws_is_not_blamed_beside_open_slots_in_a_placement_group():
    account = Account()
    account.reservation(match="open", PlacementGroupArn=group_arn("other"))
    account.group(3)
    account.fails(no_capacity())
    assert account.verdicts() == ["error reservation-not-targeted"]
    assert account.finding("reservation-not-targeted").fix.change.reservation_id == "cr-1"


@pytest.mark.parametrize(
    ("more", "advised"),
    [
        ({}, True),
        ({"CommitmentInfo": {"CommitmentEndDate": ago(10)}}, True),
        ({"CommitmentInfo": {"CommitmentEndDate": ago(-9000)}}, False),
        ({"CapacityReservationFleetId": "crf-1"}, False),
        ({"Interruptible": True}, False),
    ],
)
def test_cancelling_is_advised_only_where_it_is_possible_and_saves_money(more, advised):
    account = Account()
    account.records["Events"] = []
    account.reservation(match="open", **more)
    assert ("cancel" in account.finding("reservation-idle").fix.summary) is advised
