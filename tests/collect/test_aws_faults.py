"""One failed call costs only what depended on it, and never looks like an empty account."""

import pytest

from capacity import aws_calls as calls
from capacity.collect.access import Access
from capacity.collect.aws import collect
from capacity.collect.aws.client import HOPELESS_AFTER, RateCap
from capacity.collect.aws.threads import WIDTH
from capacity.core.coverage import ResourceType, Status
from tests.support.polls import (
    BROKEN,
    HEALTHY,
    Account,
    errors_of,
    poll,
    quick_retries,  # noqa: F401
    records,
    unread,
)

pytestmark = pytest.mark.usefixtures("quick_retries")
CAUSE = [("study/workers", "placement-group-blocks-reservation")]
OF_CLUSTERS = [ResourceType.CLUSTERS, ResourceType.NODE_GROUPS]
OF_CLUSTERS += map(ResourceType, ("access-entries", "instance-profiles"))


def unread_by_eks_and_ec2(collection):
    """SageMaker and PCS have a ListClusters too, and the replay server fails calls by name."""
    return {k: s for k, s in unread(collection).items() if not k.startswith(("hyperpod", "pcs"))}


@pytest.mark.parametrize(
    ("action", "lost"),
    [
        ("ec2:DescribeCapacityReservations", [ResourceType.RESERVATIONS]),
        ("ec2:DescribeInstances", [ResourceType.INSTANCES]),
        ("ec2:DescribeLaunchTemplateVersions", [ResourceType.LAUNCH_TEMPLATES]),
        ("ec2:DescribeImages", [ResourceType.IMAGES]),
        ("autoscaling:DescribeAutoScalingGroups", [ResourceType.GROUPS]),
        ("autoscaling:DescribeScalingActivities", [ResourceType.ACTIVITIES]),
        ("eks:ListClusters", OF_CLUSTERS),
        ("eks:ListNodegroups", [ResourceType.NODE_GROUPS]),
        ("eks:DescribeNodegroup", [ResourceType.NODE_GROUPS]),
        ("pricing:GetProducts", [ResourceType.PRICES]),
        ("servicequotas:ListServiceQuotas", [ResourceType.QUOTAS]),
    ],
)
def test_a_denial_names_its_action_and_costs_nothing_else(replay, action, lost):
    operation = action.partition(":")[2]
    replay.show(BROKEN, deny=[operation])
    collection = poll()
    assert unread_by_eks_and_ec2(collection) == dict.fromkeys(lost, Status.DENIED)
    assert {collection.coverage[kind].action for kind in lost} == {action}
    assert {collection.coverage[kind].read_at for kind in lost} == {None}
    assert action not in {document.origin for document in collection.documents}


@pytest.mark.parametrize("fault", ["fail", "garble", "intercept", "cut"])
def test_a_lasting_fault_is_reported_and_a_passing_one_is_retried(replay, fault):
    operations = ["DescribeInstances", "DescribeAutoScalingGroups", "ListClusters"]
    replay.show(BROKEN, **{fault: operations})
    collection = poll()
    lost = [
        ResourceType.INSTANCES,
        ResourceType.GROUPS,
        *OF_CLUSTERS,
    ]
    assert unread_by_eks_and_ec2(collection) == dict.fromkeys(lost, Status.FAILED)
    assert not any("AutoScalingGroups" in document.data for document in collection.documents)

    replay.configure(fault_count=2)
    collection = poll()
    assert (unread(collection), errors_of(collection)) == ({}, CAUSE)


def test_a_listing_that_breaks_off_is_partial(replay):
    replay.show(BROKEN, page_size=3, fail_later_pages=["DescribeInstances"])
    collection = poll()
    assert unread(collection) == {ResourceType.INSTANCES: Status.PARTIAL}
    assert len(records(collection, "Reservations")) == 3


def test_throttling_every_fifth_call_costs_nothing(replay):
    replay.show(BROKEN, page_size=3, empty_pages=True, throttle_every=5)
    collection = poll()
    assert (unread(collection), errors_of(collection)) == ({}, CAUSE)


def test_endless_throttling_is_called_that(replay):
    replay.show(BROKEN, throttle_every=1)
    coverage = poll().coverage
    assert {
        coverage[kind].status
        for kind in (ResourceType.GROUPS, ResourceType.INSTANCES, ResourceType.NODE_GROUPS)
    } == {Status.THROTTLED}


def test_a_call_that_hangs_is_left_behind_at_the_deadline(replay):
    replay.show(BROKEN)
    poll()  # loads botocore's models, which is slow on a busy machine
    replay.configure(hang=["DescribeSubnets"])
    collection = poll(seconds=6)
    assert unread(collection) == {ResourceType.SUBNETS: Status.FAILED}
    assert "6 s" in collection.coverage[ResourceType.SUBNETS].detail


def test_no_server_at_all_reads_nothing():
    collection = poll()
    assert not any("AutoScalingGroups" in document.data for document in collection.documents)
    assert {ResourceType.IDENTITY, ResourceType.GROUPS, ResourceType.RESERVATIONS} <= unread(
        collection
    ).keys()


@pytest.mark.parametrize("name", ["workers", "study"])
def test_something_deleted_between_list_and_describe_is_just_gone(replay, name):
    replay.show(HEALTHY, deleted=[name])
    collection = poll()
    assert (unread(collection), records(collection, "nodegroup")) == ({}, [])


def test_values_that_aws_has_not_invented_yet_pass_through(replay, tmp_path):
    account = Account(replay, tmp_path, BROKEN)
    with account.editing("reservations") as reservations:
        reservations.append(reservations[0] | {"CapacityReservationId": "cr-1", "State": "napping"})
    with account.editing("instances") as launches:
        launches[0]["Instances"][0] |= {"InstanceLifecycle": "leased", "InstanceType": "q1.vast"}
    with account.editing("activities") as activities:
        activities[-1]["StatusCode"] = "Pondering"
    with account.editing("nodegroup-workers") as node_group:
        node_group |= {"status": "DREAMING", "capacityType": "BARTER"}
    collection = poll({})
    assert (unread(collection), errors_of(collection)) == ({}, CAUSE)
    assert "napping" in {r["State"] for r in records(collection, "CapacityReservations")}
    assert records(collection, "nodegroup")[0]["status"] == "DREAMING"


def test_an_answer_unlike_any_known_costs_only_its_kind(replay, tmp_path):
    Account(replay, tmp_path, BROKEN).write(
        "activities", {"Activities": [{"StartTime": "2026-03-02T11:00:00+00:00"}]}
    )
    assert unread(poll()) == {ResourceType.ACTIVITIES: Status.FAILED}


def test_a_call_that_never_works_is_not_tried_for_every_item(replay, tmp_path):
    account = Account(replay, tmp_path, HEALTHY)
    with account.editing("reservations") as reservations:
        model = reservations[0]
        reservations += [
            model | {"CapacityReservationId": f"cr-{n}", "InstanceType": f"x{n}.large"}
            for n in range(30)
        ]
    replay.configure(deny=["GetProducts"])
    assert unread(poll()) == {ResourceType.PRICES: Status.DENIED}
    assert replay.calls["GetProducts"] <= HOPELESS_AFTER + WIDTH


def test_regions_without_a_price_list_are_not_asked(replay):
    replay.show(BROKEN)
    assert unread(collect(Access(), "us-gov-west-1")) == {ResourceType.PRICES: Status.ABSENT}


def test_the_rate_cap_allows_a_burst_and_then_spaces_calls():
    service = calls.AUTO_SCALING
    cap, burst, rate = RateCap(service), service.burst, service.per_second
    now = 1e12
    waits = [cap.take(now) for _ in range(burst + 2)]
    assert waits == [0] * burst + [1 / rate, 2 / rate]
    assert cap.take(now + 3 / rate) == 0
