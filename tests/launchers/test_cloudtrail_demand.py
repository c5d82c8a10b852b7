"""What a pool without a desired capacity requests, going by its launch calls."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity import launchers
from capacity.core.documents import InputError
from tests.support.accounts import GPU, Account, ago, in_group, no_capacity, target
from tests.support.cloudtrail import LAUNCHERS, Launcher, add_event, edit_event

NO_STOCK = ("InsufficientInstanceCapacity", no_capacity())
DENIED = ("UnauthorizedOperation", "You are not authorized to perform this operation.")
OMITTED = {"omitted": "true", "reason": "too large"}
KARPENTER, RAY, SCRIPT = (LAUNCHERS[name] for name in ("karpenter", "ray", "script"))
each_launcher = pytest.mark.parametrize("launcher", LAUNCHERS.values(), ids=LAUNCHERS)


def account_of(launcher, **template):
    account = Account()
    launcher.template(account, **template)
    return account


def states(account, without=()):
    diagnosis = account.diagnose(without)
    return {
        pool.name: (pool.requested, pool.obtained, diagnosis.health[pool.name])
        for pool in diagnosis.snapshot.pools
    }


@each_launcher
@pytest.mark.parametrize(
    ("calls", "state"),
    [
        pytest.param([(15, 4, 0), (10, 4, 0), (5, 4, 0)], (4, 0, "error"), id="retries"),
        pytest.param([(15, 8, 0), (5, 3, 0)], (3, 0, "error"), id="the latest request counts"),
        pytest.param([(19, 4, 0)], (4, 0, "error"), id="it stands for 20 minutes"),
        pytest.param([(21, 4, 0)], (0, 0, "healthy"), id="and no longer"),
        pytest.param([(10, 4, 0), (5, 4, 4)], (4, 4, "healthy"), id="made good"),
        pytest.param([(10, 4, 0), (5, 1, 1)], (4, 1, "error"), id="partly made good"),
        pytest.param([(5, 4, 0), (5, 4, 4)], (4, 4, "healthy"), id="fallback in one second"),
        pytest.param([(10, 4, 4), (5, 2, 0)], (6, 4, "error"), id="a success before"),
    ],
)
def test_requested_is_obtained_plus_what_fails(launcher, calls, state):
    account = account_of(launcher)
    for minutes, asked, got in calls:
        launcher.launch(account, minutes, asked, got, error=None if got else NO_STOCK)
    assert states(account) == {launcher.pool: state}
    assert bool(account.verdicts()) == (state[2] == "error")


@each_launcher
def test_fewer_instances_and_no_error_is_a_shortfall(launcher):
    account = account_of(launcher, **target(), **in_group())
    account.reservation(total=16, free=5)
    launcher.launch(account, 3, 16, 11, slot="cr-1")
    assert states(account) == {launcher.pool: (16, 11, "error")}
    assert account.verdicts() == ["error placement-group-blocks-reservation"]


@each_launcher
def test_instances_that_came_before_their_event_make_a_failure_good(launcher):
    account = account_of(launcher)
    launcher.launch(account, 8, 2, error=NO_STOCK)
    account.records["Events"].remove(launcher.launch(account, 1, 2, 2))
    assert states(account) == {launcher.pool: (2, 2, "healthy")}


@each_launcher
def test_without_cloudtrail_a_pool_is_unknown_and_says_why(launcher):
    account = account_of(launcher)
    launcher.launch(account, 60, 2, 2)
    assert states(account, without=["Events"]) == {launcher.pool: (None, 2, "unknown")}
    unchecked = account.diagnose(without=["Events"]).unchecked_for(launcher.pool)
    assert any("launch-events" in entry.needs for entry in unchecked)


@each_launcher
def test_events_alone_still_show_the_failure(launcher):
    account = account_of(launcher)
    launcher.launch(account, 2, 4, error=("VcpuLimitExceeded", "Your current vCPU limit of 0"))
    without = ["Reservations", "AutoScalingGroups", "Activities", "CapacityReservations"]
    assert states(account, without) == {launcher.pool: (None, None, "error")}
    assert account.verdicts(without) == ["error quota-exceeded"]


def test_an_error_beside_a_full_fleet_is_a_fallback():
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 2, 3, 3, error=NO_STOCK)
    assert states(account) == {KARPENTER.pool: (3, 3, "healthy")}


@pytest.mark.parametrize(("role", "health"), [("launcher", "healthy"), ("another", "error")])
def test_a_script_may_fall_back_to_another_type(role, health):
    account = account_of(SCRIPT)
    SCRIPT.launch(account, 2.1, 3, error=NO_STOCK)
    SCRIPT.launch(account, 2, 3, 3, type="p4de.24xlarge", role=role)
    assert states(account)[SCRIPT.pool][2] == health


@pytest.mark.parametrize(("by", "instance_type"), [(SCRIPT, "t3.micro"), (RAY, "p4de.24xlarge")])
def test_an_unrelated_launch_by_the_same_caller_is_no_fallback(by, instance_type):
    account = account_of(SCRIPT)
    SCRIPT.launch(account, 2.1, 1, error=NO_STOCK)
    by.launch(account, 2, 1, 1, type=instance_type)
    assert states(account)[SCRIPT.pool] == (1, 0, "error")


@each_launcher
def test_a_zone_without_the_type_is_not_the_cause_while_another_is_out_of_stock(launcher):
    account = account_of(launcher)
    words = f"Your requested instance type ({GPU}) is not supported in your requested "
    launcher.launch(account, 2.1, 3, error=NO_STOCK)
    words += "Availability Zone (us-east-1b)."
    launcher.launch(account, 2, 3, error=("Unsupported", words), zone="b")
    assert account.verdicts() == ["error insufficient-capacity", "warning type-not-offered"]


@pytest.mark.parametrize("invoker", ["autoscaling", "ec2fleet"])
def test_launches_that_another_record_reports_are_not_counted_again(invoker):
    account = account_of(SCRIPT)
    event = SCRIPT.launch(account, 2, 3, error=NO_STOCK)
    edit_event(event, userIdentity={"invokedBy": f"{invoker}.amazonaws.com"})
    assert states(account) == {}


def test_karpenters_probe_is_no_launch():
    probe = type(KARPENTER)("", "CreateFleet", KARPENTER.tags | {"karpenter.sh/nodepool": ""})
    account = account_of(probe)
    probe.launch(account, 60, 1, error=("DryRunOperation", "Request would have succeeded"))
    probe.launch(account, 2, 2, error=DENIED)
    assert states(account) == {}


@pytest.mark.parametrize(
    ("tags", "agent"), [({}, "karpenter.sh-1.8.1"), ({"eks:kubernetes-node-pool-name": ""}, "")]
)
def test_a_probe_needs_only_one_sign(tags, agent):
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 60, 2, 2)
    probe = Launcher("", "RunInstances", tags).launch(account, 2, 1, error=DENIED)
    edit_event(probe, userAgent=agent)
    assert states(account) == {KARPENTER.pool: (2, 2, "healthy")}


@pytest.mark.parametrize(
    ("launched_before", "asked", "verdicts"),
    [(False, 1, []), (True, 1, ["error launch-denied"]), (False, 8, ["error launch-denied"])],
)
def test_a_denied_call_may_be_a_dry_run(launched_before, asked, verdicts):
    account = account_of(SCRIPT)
    if launched_before:
        SCRIPT.launch(account, 60, 1, 1)
    SCRIPT.launch(account, 2, asked, error=DENIED)
    assert account.verdicts() == verdicts


def test_an_omitted_request_goes_to_the_pool_of_its_template():
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 60, 2, 2)
    edit_event(KARPENTER.launch(account, 2, 5, error=NO_STOCK), requestParameters=OMITTED)
    assert states(account) == {KARPENTER.pool: (3, 2, "error")}


@pytest.mark.parametrize(
    ("its_type", "expected"),
    [
        (GPU, {"lab/gpu": "unknown", "lab/other": "unknown", SCRIPT.pool: "error"}),
        ("g5.xlarge", {"lab/gpu": "error", "lab/other": "healthy"}),
    ],
)
def test_an_omitted_request_is_not_guessed_among_the_pools_of_a_template(its_type, expected):
    other = Launcher("", "CreateFleet", KARPENTER.tags | {"karpenter.sh/nodepool": "other"})
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 60, 2, 2)
    other.launch(account, 50, 1, 1, type=its_type)
    edit_event(KARPENTER.launch(account, 2, 5, error=NO_STOCK), requestParameters=OMITTED)
    assert {name: state[2] for name, state in states(account).items()} == expected


@pytest.mark.parametrize(("minutes", "health"), [(2, "unknown"), (30, "healthy")])
def test_a_call_with_both_parts_omitted_leaves_its_callers_pools_unknown(minutes, health):
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 60, 2, 2)
    event = KARPENTER.launch(account, minutes, 5, error=NO_STOCK)
    edit_event(event, requestParameters=OMITTED, responseElements=OMITTED)
    assert {name: state[2] for name, state in states(account).items()} == {"lab/gpu": health}


def test_karpenters_user_agent_places_an_omitted_request_whose_template_is_gone():
    account = account_of(KARPENTER)
    account.instance(tags=KARPENTER.tags)
    event = KARPENTER.launch(account, 2, 5, error=NO_STOCK)
    edit_event(event, requestParameters=OMITTED, userAgent="go karpenter.sh-1.8.1")
    assert states(account, ["LaunchTemplateVersions"]) == {KARPENTER.pool: (2, 1, "error")}


@each_launcher
def test_files_without_templates_keep_a_failure_with_its_pool(launcher):
    account = account_of(launcher)
    launcher.launch(account, 60, 2, 2)
    launcher.launch(account, 2, 5, error=NO_STOCK)
    assert states(account, ["LaunchTemplateVersions"]) == {launcher.pool: (7, 2, "error")}


@each_launcher
def test_files_without_subnets_take_the_zone_from_an_instance(launcher):
    account = account_of(launcher, **target(), **in_group())
    account.reservation(total=4, free=2)
    launcher.launch(account, 60, 2, 2, slot="cr-1")
    launcher.launch(account, 2, 2, error=NO_STOCK)
    assert account.verdicts(["Subnets"]) == ["error placement-group-blocks-reservation"]


def test_an_omitted_response_is_unknown_and_not_zero():
    account = account_of(RAY)
    edit_event(RAY.launch(account, 2, 5, 5), responseElements=OMITTED)
    assert states(account) == {RAY.pool: (None, 5, "unknown")}


def test_an_instance_stands_in_for_a_template_that_karpenter_deleted():
    account = account_of(KARPENTER)
    account.records["LaunchTemplateVersions"].clear()
    account.reservation(total=4, free=2)
    settings = target() | {"Placement": {"AvailabilityZone": "us-east-1a", "GroupName": "tight"}}
    KARPENTER.launch(account, 60, 2, 2, slot="cr-1", **settings)
    KARPENTER.launch(account, 2, 2, error=NO_STOCK)
    assert account.verdicts() == ["error unexplained-shortfall"]
    for request in account.records["Reservations"]:
        request["Instances"][0]["Tags"].append(
            {"Key": "aws:ec2launchtemplate:id", "Value": "lt-pool"}
        )
    assert account.verdicts() == ["error placement-group-blocks-reservation"]


def test_a_stopped_node_that_cannot_start_is_missing():
    account = account_of(RAY)
    stopped = account.instance(tags=RAY.tags, state="stopped")
    event = json.loads(RAY.launch(account, 2, 1, error=NO_STOCK)["CloudTrailEvent"])
    account.records["Events"].clear()
    request = {"instancesSet": {"items": [{"instanceId": stopped["InstanceId"]}]}}
    add_event(account, event | {"eventName": "StartInstances", "requestParameters": request})
    assert states(account) == {RAY.pool: (1, 0, "error")}
    assert GPU in account.finding("insufficient-capacity").summary


def test_history_is_rebuilt_from_calls_and_instances():
    account = account_of(RAY)
    RAY.launch(account, 120, 2, 2)
    for minutes in (100, 90):
        RAY.launch(account, minutes, 3, error=NO_STOCK)
    RAY.launch(account, 80, 3, 3)
    RAY.launch(account, 50, 1, error=NO_STOCK)
    snapshot = account.diagnose().snapshot
    steps = launchers.history(snapshot, snapshot.pools[0])
    assert [(step.at.isoformat(), step.requested, step.obtained) for step in steps] == [
        (ago(120), 2, 2),
        (ago(100), 5, 2),
        (ago(80), 5, 5),
        (ago(50), 6, 5),
        (ago(30), 5, 5),
    ]


CALLS = st.lists(st.tuples(st.integers(0, 90), st.integers(1, 9), st.booleans()), max_size=8)


@given(st.sampled_from(list(LAUNCHERS.values())), CALLS)
def test_no_pool_lacks_more_than_one_failed_request_asked_for(launcher, calls):
    account = account_of(launcher)
    for minutes, asked, filled in calls:
        launcher.launch(account, minutes, asked, asked * filled, None if filled else NO_STOCK)
    recent = [asked for minutes, asked, filled in calls if minutes < 20 and not filled]
    before = states(account)
    for requested, obtained, health in before.values():
        assert 0 <= requested - obtained <= max(recent, default=0)
        assert (health == "error") == (requested > obtained)
    account.records["Events"] = account.records["Events"][::-1] * 2
    assert states(account) == before


SAMPLES = sorted((Path(__file__).parents[1] / "data/cloudtrail").glob("*.json"))
JUNK = st.sampled_from([None, "", 0, -1, 1e308, "x", [], {}, [[]], {"item": []}, True])


@given(st.sampled_from(SAMPLES), st.data())
def test_a_damaged_event_is_read_or_refused_by_name(sample, data):
    event = holder = json.loads(sample.read_text())
    while isinstance(holder, dict | list) and holder:
        parent = holder
        key = data.draw(
            st.sampled_from([*holder] if isinstance(holder, dict) else range(len(holder)))
        )
        holder = None if data.draw(st.integers(0, 5)) == 0 else holder[key]
    account = Account()
    envelope = add_event(account, event)
    parent[key] = data.draw(JUNK)
    envelope["CloudTrailEvent"] = json.dumps(event)
    try:
        assert all(pool.gap >= 0 for pool in account.diagnose().snapshot.pools)
    except InputError as error:
        assert error.origin.endswith(".json")


def test_a_denial_that_may_be_a_dry_run_is_listed_as_not_checked():
    account = account_of(SCRIPT)
    SCRIPT.launch(account, 2, 1, error=DENIED)
    (entry,) = (e for e in account.diagnose().not_checked if e.rule == "launch-denied")
    assert "assumed-role/launcher" in entry.reason


@pytest.mark.parametrize(
    ("cluster", "its_type", "verdicts"),
    [
        ("lab", "p5.48xlarge", []),
        ("lab", "m5.large", ["error insufficient-capacity"]),
        ("other", "p5.48xlarge", ["error insufficient-capacity"]),
    ],
)
def test_the_next_node_pool_may_take_over_seconds_later(cluster, its_type, verdicts):
    tags = {"karpenter.sh/nodepool": "fallback", "eks:eks-cluster-name": cluster}
    account = account_of(KARPENTER)
    KARPENTER.launch(account, 2, 3, error=NO_STOCK)
    Launcher("", "CreateFleet", tags).launch(account, 1.8, 3, 3, type=its_type)
    assert account.verdicts() == verdicts


def account_with_quota(vcpus):
    account = account_of(SCRIPT)
    account.add("Quotas", ServiceCode="ec2", QuotaCode="L-417A185B", Value=vcpus)
    return account


@pytest.mark.parametrize(
    ("vcpus", "verdicts"),
    [
        (200, ["error quota-exceeded"]),
        (288, ["error insufficient-capacity", "warning quota-exceeded"]),
    ],
)
def test_a_request_that_is_filled_just_up_to_the_quota_is_not_blamed_on_stock(vcpus, verdicts):
    account = account_with_quota(vcpus)
    SCRIPT.launch(account, 2, 5, 2)
    assert account.verdicts() == verdicts
    assert account.finding("quota-exceeded").confidence == "likely"


OVER_QUOTA = ("VcpuLimitExceeded", "You have requested more than your current vCPU limit of 384.")


def test_a_quota_that_was_raised_since_is_not_asked_for_again():
    account = account_with_quota(960)
    SCRIPT.launch(account, 2, 5, error=OVER_QUOTA)
    fix = account.finding("quota-exceeded").fix
    assert (fix.change, "960 vCPUs" in fix.summary) == (None, True)


def test_idle_slots_that_use_up_the_quota_are_the_fix():
    account = account_with_quota(384)
    account.reservation()
    SCRIPT.launch(account, 2, 3, error=OVER_QUOTA)
    assert account.finding("quota-exceeded").fix.change.reservation_id == "cr-1"


def test_starting_an_instance_that_no_longer_exists_is_no_launch():
    account = account_of(SCRIPT)
    request = {"instancesSet": {"items": [{"instanceId": "i-gone"}]}}
    call = SCRIPT.launch(account, 2, 1, error=("InvalidInstanceID.NotFound", "No such instance"))
    edit_event(call, eventName="StartInstances", requestParameters=request)
    assert account.diagnose().snapshot.pools == []
