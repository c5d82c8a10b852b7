"""Pools that only CloudTrail shows, and the reservations that they may want."""

from datetime import timedelta

import pytest

from capacity.rules import diagnose
from tests.support import trail
from tests.support.accounts import GPU, Account, no_capacity, target
from tests.support.cases import AT

CALLER = "assumed-role/launcher-role/alice"


def call(account, asked=4, launched=0, code=None, message="", type=GPU, zone="a", minutes=3):
    request = {
        "instancesSet": {"items": [{"imageId": "ami-linux", "minCount": 1, "maxCount": asked}]},
        "instanceType": type,
        "subnetId": f"subnet-{zone}",
    }
    instances = [account.instance(zone, type, minutes) for _ in range(launched)]
    response = {"instancesSet": {"items": [{"instanceId": i["InstanceId"]} for i in instances]}}
    error = {"errorCode": code, "errorMessage": message} if code else {}
    at = AT - timedelta(minutes=minutes)
    record = trail.event("RunInstances", at, request, None if code else response, **error)
    account.add("Events", **trail.envelope(record | {"userAgent": "Boto3/1.40.0"}))
    return record["requestID"]


def evidence(finding):
    return " ".join(item.text for item in finding.evidence)


@pytest.mark.parametrize(
    ("code", "message", "rule"),
    [
        ("Server.InsufficientInstanceCapacity", no_capacity(), "insufficient-capacity"),
        ("Client.VcpuLimitExceeded", "", "quota-exceeded"),
        ("Client.UnauthorizedOperation", "", "launch-denied"),
        ("Client.InvalidKMSKey.InvalidState", "", "kms-key-unusable"),
        ("Client.InvalidAMIID.NotFound", "", "launch-template-invalid"),
        ("Client.InsufficientFreeAddressesInSubnet", "", "subnet-exhausted"),
        ("Client.SomethingNew", "", "unexplained-shortfall"),
    ],
)
def test_a_cause_names_the_call_and_no_group(code, message, rule):
    account = Account()
    request_id = call(account, code=code, message=message)
    assert account.verdicts() == [f"error {rule}"]
    finding = account.finding(rule)
    assert CALLER in evidence(finding) and request_id in evidence(finding)
    words = f"{finding.summary} {finding.fix.summary} {finding.fix.snippet}".lower()
    assert not any(word in words for word in ("the group", "scaling", "template version"))


def test_unread_scaling_activities_cast_no_doubt_on_it():
    account = Account()
    account.offer(GPU, "a")
    call(account, code="Server.InsufficientInstanceCapacity", message=no_capacity())
    [finding] = account.diagnose(without=["Activities"]).findings
    assert finding.confidence == "confirmed"


def test_a_partial_launch_is_never_confirmed_or_quoted():
    account = Account()
    call(account, asked=4, launched=1)
    finding = account.finding("insufficient-capacity")
    assert finding.confidence != "confirmed" and "probably" in finding.summary
    assert "1 of 4" in evidence(finding)
    assert not any(item.quoted for item in finding.evidence)
    assert "quota-exceeded" in {entry.rule for entry in account.diagnose().not_checked}


def test_the_quota_is_that_of_the_type_that_failed():
    account = Account()
    account.group(2, types=["m5.large", GPU])
    account.fails("VcpuLimitExceeded for your requested instance type (p4d.24xlarge)")
    assert "L-417A185B" in account.finding("quota-exceeded").summary


def test_unseen_demand_says_what_would_show_it():
    account = Account()
    account.instance()
    reasons = [e.reason for e in account.diagnose().not_checked if e.subject == f"ungrouped/{GPU}"]
    assert any("aws cloudtrail lookup-events" in reason for reason in reasons)


@pytest.mark.parametrize(("intended", "below"), [(2, False), (3, True)])
def test_the_intended_count_is_held_against_what_runs_and_boots(intended, below):
    account = Account()
    account.instance()
    account.instance(state="pending", minutes=1)
    snapshot = account.diagnose().snapshot
    snapshot.pools[0].intended = intended
    assert any(f.rule == "below-intended" for f in diagnose(snapshot).findings) is below


def test_types_and_zones_of_separate_launches_are_not_crossed():
    account = Account()
    account.offer(GPU, "a")
    call(account, asked=1, launched=1)
    snapshot = account.diagnose().snapshot
    snapshot.pools[0].places.append(snapshot.subnets["subnet-b"].place)
    assert diagnose(snapshot).findings == []


def idle_reservation(*, trail_read):
    account = Account()
    account.reservation()
    if trail_read:
        account.records["Events"] = []
        call(account, asked=1, launched=1, type="m5.large", minutes=90)
    return account


def test_giving_slots_back_is_advised_when_all_demand_was_seen():
    finding = idle_reservation(trail_read=True).finding("reservation-idle")
    assert finding.confidence == "confirmed" and "shrink or cancel" in finding.fix.summary


def test_it_is_not_while_cloudtrail_is_unread():
    finding = idle_reservation(trail_read=False).finding("reservation-idle")
    assert finding.confidence == "possible" and "cancel" not in finding.fix.summary
    assert "cloudtrail lookup-events" in evidence(finding)


def test_nor_while_a_pool_names_the_reservation():
    account = idle_reservation(trail_read=True)
    account.group(0, template=target())
    finding = account.finding("reservation-idle")
    assert "wanted by pool" in finding.summary and "cancel" not in finding.fix.summary


def test_nor_while_a_launcher_fails_to_get_that_type():
    account = idle_reservation(trail_read=True)
    call(account, code="Client.UnauthorizedOperation")
    finding = account.finding("reservation-idle")
    assert f"ungrouped/{GPU}" in finding.summary and "cancel" not in finding.fix.summary
