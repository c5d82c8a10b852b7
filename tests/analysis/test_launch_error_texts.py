import json
from pathlib import Path

import pytest

from capacity.analysis.launch_errors import classified, error_type
from capacity.core.attempts import AttemptSource, ErrorType, LaunchAttempt, Outcome

MESSAGES = json.loads((Path(__file__).parent.parent / "data/aws-messages.json").read_text())
FAILURES = [entry for entry in MESSAGES if entry["where"] != "asg-activity-cause"]

KINDS = {
    "insufficient-capacity": {ErrorType.NO_CAPACITY},
    "spot-no-capacity": {ErrorType.NO_SPOT_CAPACITY},
    "unfulfillable-capacity": {ErrorType.UNFULFILLABLE},
    "type-unsupported-in-zone": {ErrorType.TYPE_NOT_OFFERED},
    "spot-quota": {ErrorType.SPOT_QUOTA},
    "spot-price-too-low": {ErrorType.SPOT_PRICE},
    "vcpu-quota": {ErrorType.VCPU_QUOTA},
    "instance-quota": {ErrorType.INSTANCE_QUOTA},
    "fleet-quota": {ErrorType.FLEET_QUOTA},
    "free-tier-only": {ErrorType.ACCOUNT_RESTRICTED},
    "marketplace-ami": {ErrorType.ACCOUNT_RESTRICTED},
    "spot-role-missing": {ErrorType.ACCOUNT_RESTRICTED},
    "reservation-capacity-exceeded": {ErrorType.RESERVATION_FULL},
    "capacity-block-not-active": {ErrorType.RESERVATION_NOT_STARTED},
    "reservation-zone-mismatch": {ErrorType.RESERVATION_MISMATCH},
    "reservation-not-found": {ErrorType.RESERVATION_GONE},
    "capacity-block-market-type": {ErrorType.MARKET_TYPE},
    "subnet-out-of-ips": {ErrorType.NO_ADDRESSES},
    "architecture-mismatch": {ErrorType.ARCHITECTURE},
    "placement-group-other-zone": {ErrorType.GROUP_IN_OTHER_ZONE},
    "placement-group-type-unsupported": {ErrorType.GROUP_LIMIT},
    # One of these two texts names the option at fault, and the other does not.
    "configuration-unsupported": {ErrorType.UNSUPPORTED, ErrorType.INVALID_TEMPLATE},
    "volume-too-small": {ErrorType.INVALID_TEMPLATE},
    "ami-missing": {ErrorType.INVALID_TEMPLATE},
    "key-pair-missing": {ErrorType.INVALID_TEMPLATE},
    "instance-profile-invalid": {ErrorType.INVALID_TEMPLATE},
    "reservation-id-and-preference": {ErrorType.INVALID_TEMPLATE},
    "launch-client-error": {ErrorType.CLIENT_ERROR},
    "kms-key": {ErrorType.KMS_KEY},
}
WITHOUT_A_KIND = {
    "authentication-failure": "names no cause, and the one report of it cleared by itself",
    "lifecycle-hook-abandoned": "the user's own hook decided, for a reason that AWS cannot see",
    "launch-server-error": "a fault inside AWS, with no cause to name",
    "scale-in-protected": "not a launch",
    "nodes-failed-to-join": "the launch succeeded; nodes-not-joining reads the issue's code",
    "nodes-unhealthy": "the launch succeeded; nodes-not-joining reads the issue's code",
    "pod-eviction-failure": "an update, not a launch",
    "capacity-block-upgrade-refused": "an update, not a launch",
    "subnet-no-public-ip": "stops nodes from joining, not from launching",
    "launch-template-drift": "launches go on",
    "access-denied": "about the cluster's access, not a launch",
    "security-group-deletion": "a deletion, not a launch",
    "size-bounds": "refused at once to the caller, so no poll can see it",
}


@pytest.mark.parametrize("entry", FAILURES, ids=lambda entry: entry["kind"])
def test_every_known_text_has_its_kind_or_a_reason_for_none(entry):
    wanted = {ErrorType.UNKNOWN} if entry["kind"] in WITHOUT_A_KIND else KINDS[entry["kind"]]
    assert error_type(entry["message"]) in wanted


def test_type_zone_and_market_are_taken_from_the_text():
    source, text = AttemptSource.SCALING_ACTIVITY, MESSAGES[0]["message"]
    failure = classified(LaunchAttempt(None, source, "", Outcome.FAILED, message=text))
    assert (failure.instance_type, failure.zone, failure.market) == (
        "i3.4xlarge",
        "us-east-1f",
        "on-demand",
    )


@pytest.mark.parametrize(
    ("code", "text", "kind"),
    [
        ("InvalidParameterValue", "Reservation cr-1 is not yet active.", "reservation-not-started"),
        ("AccessDenied", "It is not authorized to perform: ec2:CreateLaunchTemplate", "denied"),
        ("InsufficientInstanceCapacity", "There is no available Spot capacity", "no-spot-capacity"),
        ("LaunchTemplateNotFound", "Launch template wasn't found", "invalid-template"),
    ],
)
def test_other_wordings_of_known_errors(code, text, kind):
    assert error_type(text, code) == kind
