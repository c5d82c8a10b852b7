import json
from pathlib import Path

import pytest

from capacity.core.failures import Kind, classify

MESSAGES = json.loads((Path(__file__).parent.parent / "data/aws-messages.json").read_text())
FAILURES = [entry for entry in MESSAGES if entry["where"] != "asg-activity-cause"]

KINDS = {
    "insufficient-capacity": {Kind.NO_CAPACITY},
    "spot-no-capacity": {Kind.NO_SPOT_CAPACITY},
    "unfulfillable-capacity": {Kind.UNFULFILLABLE},
    "type-unsupported-in-zone": {Kind.TYPE_NOT_OFFERED},
    "spot-quota": {Kind.SPOT_QUOTA},
    "spot-price-too-low": {Kind.SPOT_PRICE},
    "vcpu-quota": {Kind.VCPU_QUOTA},
    "instance-quota": {Kind.INSTANCE_QUOTA},
    "fleet-quota": {Kind.FLEET_QUOTA},
    "free-tier-only": {Kind.ACCOUNT_RESTRICTED},
    "marketplace-ami": {Kind.ACCOUNT_RESTRICTED},
    "spot-role-missing": {Kind.ACCOUNT_RESTRICTED},
    "reservation-capacity-exceeded": {Kind.RESERVATION_FULL},
    "capacity-block-not-active": {Kind.RESERVATION_NOT_STARTED},
    "reservation-zone-mismatch": {Kind.RESERVATION_MISMATCH},
    "reservation-not-found": {Kind.RESERVATION_GONE},
    "capacity-block-market-type": {Kind.MARKET_TYPE},
    "subnet-out-of-ips": {Kind.NO_ADDRESSES},
    "architecture-mismatch": {Kind.ARCHITECTURE},
    "placement-group-other-zone": {Kind.GROUP_IN_OTHER_ZONE},
    "placement-group-type-unsupported": {Kind.GROUP_LIMIT},
    # One of these two texts names the option at fault, and the other does not.
    "configuration-unsupported": {Kind.UNSUPPORTED, Kind.INVALID_TEMPLATE},
    "volume-too-small": {Kind.INVALID_TEMPLATE},
    "ami-missing": {Kind.INVALID_TEMPLATE},
    "key-pair-missing": {Kind.INVALID_TEMPLATE},
    "instance-profile-invalid": {Kind.INVALID_TEMPLATE},
    "reservation-id-and-preference": {Kind.INVALID_TEMPLATE},
    "launch-client-error": {Kind.CLIENT_ERROR},
    "kms-key": {Kind.KMS_KEY},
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
    wanted = {Kind.UNKNOWN} if entry["kind"] in WITHOUT_A_KIND else KINDS[entry["kind"]]
    failure = classify(entry["message"])
    assert failure.kind in wanted
    assert failure.text == entry["message"]


def test_type_zone_and_market_are_taken_from_the_text():
    failure = classify(MESSAGES[0]["message"])
    assert (failure.instance_type, failure.zone, failure.market) == (
        "i3.4xlarge",
        "us-east-1f",
        "on-demand",
    )
