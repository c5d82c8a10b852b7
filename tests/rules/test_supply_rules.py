import pytest

from tests.support.accounts import GPU, STARTED, Account, no_capacity, target

QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 200 allows."
SPOT = {"OnDemandPercentageAboveBaseCapacity": 0}
UNHEALTHY = "an instance was taken out of service in response to "


def failing(message, *minutes, **group):
    account = Account()
    account.group(2, **group)
    account.fails(message, *minutes)
    return account


@pytest.mark.parametrize(
    ("message", "cause"),
    [
        (no_capacity(), "insufficient-capacity"),
        (
            "Your Spot request price of 0.001 is lower than the minimum required.",
            "spot-unavailable",
        ),
        (QUOTA, "quota-exceeded"),
        (
            "You've reached your quota for maximum Fleet Requests for this account.",
            "quota-exceeded",
        ),
        ("There are not enough free addresses in subnet 'subnet-a'.", "subnet-exhausted"),
        (
            "Your requested instance type (x) is not supported in your requested Availability Zone",
            "type-not-offered",
        ),
        ("The specified instance type is not eligible for Free Tier.", "account-restricted"),
        ("The security group 'sg-1' does not exist in VPC 'vpc-1'.", "launch-template-invalid"),
        (
            "The architecture 'arm64' of the type does not match the architecture 'x86_64'.",
            "architecture-mismatch",
        ),
        ("Termination Reason: Client.InvalidKMSKey.InvalidState", "kms-key-unusable"),
        ("Something never seen.", "unexplained-shortfall"),
    ],
)
def test_a_message_is_the_cause_while_the_pool_is_short_and_history_once_it_is_full(message, cause):
    account = failing(message)
    assert account.verdicts() == [f"error {cause}"]
    assert any(item.quoted and item.text == message for item in account.finding(cause).evidence)
    account.members(2)
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("many", "latest", "cause"),
    [(QUOTA, no_capacity(), "insufficient-capacity"), (no_capacity(), QUOTA, "quota-exceeded")],
)
def test_the_latest_failures_decide_and_not_the_most_numerous(many, latest, cause):
    account = failing(many, *range(4, 40, 2))
    account.fails(latest, 1)
    assert account.verdicts() == [f"error {cause}"]


def test_a_dry_zone_outranks_another_that_never_offered_the_type():
    account = failing(no_capacity(), 3, zones="ab")
    account.offer(GPU, "ac")
    account.fails(
        f"Your requested instance type ({GPU}) is not supported in your requested Availability "
        "Zone (us-east-1b).",
        1,
    )
    assert account.verdicts() == ["error insufficient-capacity", "warning type-not-offered"]
    assert "subnet-c" in account.finding("insufficient-capacity").fix.snippet


def test_the_same_words_on_a_spot_pool_are_about_spot():
    account = failing(no_capacity(), types=[GPU], mix=SPOT)
    assert account.verdicts() == ["error spot-unavailable"]


def test_aws_is_not_blamed_while_reservations_are_unread():
    assert failing(no_capacity()).verdicts(without=["CapacityReservations"]) == [
        "error unexplained-shortfall"
    ]


def test_a_bare_client_error_is_only_possibly_the_key():
    account = failing("Termination Reason: Client.InternalError: Client error on launch")
    assert account.finding("kms-key-unusable").confidence == "possible"


def test_an_instance_that_boots_only_to_die_does_not_hide_the_shortfall():
    account = Account()
    account.group(1)
    account.activity(
        "Launching a new EC2 instance: i-dead",
        2,
        status="Cancelled",
        StatusMessage="Client.InvalidKMSKey.InvalidState",
    )
    account.members(1, "Pending", minutes=0.5, state="pending")
    assert account.verdicts() == ["error kms-key-unusable"]


def test_unused_reservations_count_towards_the_least_sufficient_quota():
    account = failing(QUOTA)
    account.reservation(total=2, free=2, zone="b")
    assert (
        "--quota-code L-417A185B --desired-value 384"
        in account.finding("quota-exceeded").fix.snippet
    )


@pytest.mark.parametrize(
    ("instance_type", "code"),
    [("inf2.xlarge", "L-1945791B"), ("trn1.2xlarge", "L-2C3B7624"), ("i4i.large", "L-1216C47A")],
)
def test_quota_families(instance_type, code):
    assert code in failing(QUOTA, types=[instance_type]).finding("quota-exceeded").summary


@pytest.mark.parametrize(("limit", "verdicts"), [(100, ["warning quota-exceeded"]), (192, [])])
def test_arithmetic_alone_earns_a_warning(limit, verdicts):
    account = Account()
    account.add("Quotas", QuotaCode="L-417A185B", Value=limit)
    account.group(2)
    account.members(1, minutes=1)
    assert account.verdicts() == verdicts


def test_a_type_that_no_zone_offers_explains_an_unsupported_configuration():
    account = failing("The requested configuration is currently not supported.")
    assert account.finding("launch-template-invalid").confidence == "possible"
    account.offer("m5.large", "abc")
    assert account.verdicts() == ["error type-not-offered"]


def test_one_type_that_cannot_boot_is_a_warning_while_the_others_can():
    account = Account()
    account.group(1, types=["m5.large", "m6g.large"])
    account.members(1, type="m5.large")
    assert account.verdicts() == ["warning architecture-mismatch"]


def churning(cause, lifetime=5, deaths=3, **instance):
    account = Account()
    account.group(1)
    account.members(1, minutes=1)
    for number in range(deaths):
        dead = account.instance(
            state="terminated",
            tags={"aws:autoscaling:groupName": "pool"},
            minutes=2 + 10 * number + lifetime,
            **instance,
        )
        account.activity(f"Terminating EC2 instance: {dead['InstanceId']}", 2 + 10 * number, cause)
    return account.verdicts()


def test_a_launch_loop_takes_three_young_victims_of_health_checks():
    check = UNHEALTHY + "an ELB system health check failure"
    assert churning(check) == ["error launch-loop"]
    assert churning(check, deaths=2) == []
    assert churning(check, lifetime=16) == []
    assert churning(UNHEALTHY + "an instance refresh") == []


def test_spot_reclaims_are_no_launch_loop_though_logged_as_health_checks():
    gone = UNHEALTHY + "an EC2 health check indicating it has been terminated or stopped"
    assert churning(gone, InstanceLifecycle="spot") == []
    assert churning(gone) == ["error launch-loop"]


@pytest.mark.parametrize(
    ("process", "cause"), [("Launch", "launch-suspended"), ("AZRebalance", "quota-exceeded")]
)
def test_a_suspended_launch_process_outranks_the_failures_before_it(process, cause):
    account = failing(QUOTA, 300, SuspendedProcesses=[{"ProcessName": process}])
    assert account.verdicts()[0] == f"error {cause}"


@pytest.mark.parametrize(
    ("minutes", "aim", "verdicts"), [(30, 8, ["warning request-lowered"]), (90, 8, []), (30, 2, [])]
)
def test_a_lowered_request_is_not_a_met_one(minutes, aim, verdicts):
    account = Account()
    account.group(2)
    account.members(2)
    account.fails(no_capacity(), minutes, aim=aim)
    assert account.verdicts() == verdicts


def test_a_request_that_was_met_before_it_was_lowered_is_no_warning():
    account = Account()
    account.group(2)
    account.members(2)
    account.fails(no_capacity(), 50, aim=3)
    account.activity(
        "Launching a new EC2 instance: i-9", 40, f"{STARTED}, increasing the capacity from 2 to 3"
    )
    assert account.verdicts() == []


@pytest.mark.parametrize(
    ("intended", "verdicts"), [("2", ["error below-intended"]), ("0", []), ("many", [])]
)
def test_the_intended_count_holds_even_at_zero(intended, verdicts):
    account = Account()
    account.group(0, Tags=[{"Key": "nodegap:intended", "Value": intended}])
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(
    ("lifecycle", "minutes", "verdicts"),
    [
        ("Pending:Wait", 12, []),
        ("Pending:Wait", 45, ["error unexplained-shortfall"]),
        ("Standby", 45, ["error unexplained-shortfall"]),
        ("Warmed:Running", 45, ["error unexplained-shortfall"]),
        ("ReplacingRootVolume", 45, []),
    ],
)
def test_which_members_count(lifecycle, minutes, verdicts):
    account = Account()
    account.group(1)
    account.members(1, lifecycle, minutes=minutes)
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(("minutes", "verdicts"), [(14, []), (50, ["error unexplained-shortfall"])])
def test_a_rolling_update_is_no_shortfall_while_it_moves(minutes, verdicts):
    account = Account()
    account.group(2)
    account.members(1)
    account.activity("Terminating EC2 instance: i-9", minutes, UNHEALTHY + "an instance refresh")
    assert account.verdicts() == verdicts


@pytest.mark.parametrize(("unit", "obtained"), [("vcpu", 12), ("memory-mib", 49152)])
def test_counts_are_in_the_pool_own_unit(unit, obtained):
    account = Account()
    account.group(
        obtained,
        types=[{"InstanceRequirements": {"VCpuCount": {"Min": 4}}}],
        DesiredCapacityType=unit,
    )
    account.members(1, type="m5.xlarge")
    account.members(1, type="m5.2xlarge")
    diagnosis = account.diagnose()
    assert (diagnosis.snapshot.pools[0].obtained, diagnosis.findings) == (obtained, [])


def test_eks_own_report_stands_in_for_unread_activities_without_confidence():
    account = Account()
    account.group(2)
    account.node_group(health={"issues": [{"code": "AsgInstanceLaunchFailures", "message": QUOTA}]})
    cause = account.diagnose(without=["Activities"]).causes()["lab/pool"]
    assert (cause.rule, cause.confidence) == ("quota-exceeded", "possible")


def test_a_fix_for_a_node_group_edits_the_source_template_and_warns_of_replacement():
    account = Account()
    account.reservation(id="cr-2")
    account.reservation(State="expired")
    account.group(2, template=target())
    account.members(1)
    account.node_group(launchTemplate={"id": "lt-source", "version": "7"})
    fix = account.finding("reservation-inactive").fix
    assert fix.replaces_nodes
    assert "--launch-template-id lt-source --versions 7" in fix.snippet
    assert "cr-2" in fix.snippet


def test_a_request_lowered_below_what_had_come_is_still_a_lowered_one():
    account = Account()
    account.group(0)
    account.fails(no_capacity(), 20, aim=8)
    shrinking = (
        "a difference between desired and actual capacity, shrinking the capacity from 3 to 0"
    )
    account.activity("Terminating EC2 instance: i-9", 10, UNHEALTHY + shrinking)
    assert account.verdicts() == ["warning request-lowered"]


def test_a_failure_that_was_made_good_does_not_explain_a_new_request():
    account = Account()
    account.group(5)
    account.members(2, minutes=5)
    account.fails(QUOTA, 45, aim=2)
    account.activity("Launching a new EC2 instance: i-9", 5, "an instance was launched")
    assert account.verdicts() == []


def test_a_loop_of_instances_that_die_on_their_key_is_about_the_key():
    gone = UNHEALTHY + "an EC2 health check indicating it has been terminated or stopped"
    reason = {"Message": "Client.InvalidKMSKey.InvalidState: The KMS key is in an incorrect state"}
    assert churning(gone, StateReason=reason) == ["error kms-key-unusable"]


def test_a_zone_that_ran_dry_offers_the_type_whatever_a_filtered_file_says():
    account = failing(no_capacity())
    account.offer(GPU, "b")
    assert account.verdicts() == ["error insufficient-capacity"]


@pytest.mark.parametrize(("base", "cause"), [(1, "spot-unavailable"), (2, "insufficient-capacity")])
def test_in_a_mixed_pool_the_missing_share_tells_the_market(base, cause):
    account = failing(no_capacity(), types=[GPU], mix=SPOT | {"OnDemandBaseCapacity": base})
    account.members(1)
    assert account.verdicts() == [f"error {cause}"]
