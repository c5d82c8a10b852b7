"""Real failure texts, and the traps in EC2's codes. The texts are model-labelled."""

import json
from pathlib import Path

import pytest

from capacity.analysis.launch_errors import error_type
from capacity.core.attempts import ErrorType
from tests.support.accounts import Account, no_capacity

REPORTS = json.loads((Path(__file__).parent.parent / "data/launch-errors.json").read_text())
KARPENTER = (
    "creating instance, insufficient capacity, with fleet error(s), {} "
    "(aws-error-code=UnfulfillableCapacity, aws-operation-name=CreateFleet)"
)
UNFULFILLABLE = "UnfulfillableCapacity: Unable to fulfill capacity due to your configuration."
BY_MESSAGE = {"quota-exceeded", "launch-template-invalid", "launch-denied", "subnet-exhausted"}


def failing(message):
    account = Account()
    account.group(4)
    account.fails(message)
    return account


@pytest.mark.parametrize("report", REPORTS, ids=lambda report: report["source"].split("/", 3)[3])
def test_a_real_failure_gets_its_rule(report):
    text = ": ".join(filter(None, (report.get("code"), report["message"])))
    assert failing(text).verdicts() == [f"error {report['rule']}"]


@pytest.mark.parametrize(
    ("code", "text", "kind"),
    [
        ("Client.VcpuLimitExceeded", "Words that AWS has changed.", ErrorType.VCPU_QUOTA),
        ("Server.InsufficientInstanceCapacity", "", ErrorType.NO_CAPACITY),
        ("InsufficientInstanceCapacity", "no Spot capacity available", ErrorType.NO_SPOT_CAPACITY),
        ("InstanceLimitExceeded", "your current vCPU limit of 8", ErrorType.VCPU_QUOTA),
        ("Client.UnauthorizedOperation", "on the KMS key alias/x", ErrorType.DENIED),
        ("Client.RequestLimitExceeded", "", ErrorType.THROTTLED),
        ("InsufficientVolumeCapacity", "Insufficient capacity.", ErrorType.NO_VOLUME_CAPACITY),
        ("MaxIOPSLimitExceeded", "", ErrorType.VOLUME_QUOTA),
        ("NetworkInterfaceLimitExceeded", "", ErrorType.INTERFACE_QUOTA),
        ("AttachmentLimitExceeded", "", ErrorType.INVALID_TEMPLATE),
        ("InvalidParameterCombination", "not eligible for Free Tier", ErrorType.ACCOUNT_RESTRICTED),
        ("AuthFailure", "Not authorized for images: [ami-1]", ErrorType.INVALID_TEMPLATE),
        ("AuthFailure.ServiceLinkedRoleCreationNotPermitted", "", ErrorType.ACCOUNT_RESTRICTED),
        ("Server.InternalError", "An internal error has occurred", ErrorType.UNKNOWN),
        ("", "An error occurred (Blocked) when calling", ErrorType.ACCOUNT_RESTRICTED),
        ("", "Blocked by a lifecycle hook", ErrorType.UNKNOWN),
        ("", KARPENTER.format("VcpuLimitExceeded: ..."), ErrorType.VCPU_QUOTA),
        ("", KARPENTER.format("SomethingNew: it went wrong"), ErrorType.UNKNOWN),
        ("", KARPENTER.format(UNFULFILLABLE), ErrorType.UNFULFILLABLE),
        ("", f"{UNFULFILLABLE}; MaxSpotInstanceCountExceeded: ...", ErrorType.SPOT_QUOTA),
        ("UnfulfillableCapacity", "InsufficientFreeAddressesInSubnet", ErrorType.NO_ADDRESSES),
    ],
)
def test_the_code_decides_before_the_text(code, text, kind):
    assert error_type(text, code) is kind


@pytest.mark.parametrize(
    ("code", "service"), [("VolumeLimitExceeded", "ebs"), ("NetworkInterfaceLimitExceeded", "vpc")]
)
def test_a_quota_of_another_service_asks_for_no_vcpus(code, service):
    finding = failing(f"{code}: reached").finding("quota-exceeded")
    assert "vCPU" not in finding.summary
    assert f"--service-code {service}" in finding.fix.snippet


def test_a_lack_of_volumes_is_not_blamed_on_a_reservation_or_a_type():
    account = failing("InsufficientVolumeCapacity: There is not enough capacity.")
    account.reservation()
    assert account.verdicts()[0] == "error insufficient-capacity"
    assert "EBS" in account.finding("insufficient-capacity").summary


def test_throttling_is_called_a_rate():
    assert "rate" in failing("RequestLimitExceeded").finding("unexplained-shortfall").summary


def test_a_message_that_is_not_understood_rules_out_nothing():
    diagnosis = failing("The flux capacitor is tired.").diagnose()
    assert not BY_MESSAGE & {entry.rule for entry in diagnosis.ruled_out["pool"]}
    assert {entry.rule for entry in diagnosis.not_checked} >= BY_MESSAGE


def test_a_message_that_is_understood_rules_the_others_out():
    diagnosis = failing(no_capacity()).diagnose()
    assert {entry.rule for entry in diagnosis.ruled_out["pool"]} >= BY_MESSAGE


def test_a_denial_names_the_principal_and_hides_the_encoded_message():
    denied = "You are not authorized to perform this operation."
    encoded = "Encoded authorization failure message: " + "Zp3v-K8m_" * 40
    account = failing(f"{denied} {encoded}")
    assert "AWSServiceRoleForAutoScaling" in account.finding("launch-denied").summary
    assert "Zp3v" not in repr(account.diagnose())

    user = "User: arn:aws:sts::1:assumed-role/x/y is not authorized to perform: iam:PassRole"
    finding = failing(f"{denied} {user} by a service control policy").finding("launch-denied")
    assert "assumed-role/x/y to call iam:PassRole" in finding.summary
    assert "administrator" in finding.fix.summary
