import pytest

from tests.support.config_files import loud, read_files

BLOCKS = ("warning", "placement-group-blocks-reservation")
TARGET = "capacityReservation: {capacityReservationTarget: {capacityReservationID: '%s'}}"
AS_BLOCK = "instanceMarketOptions: {marketType: capacity-block}"
EFA = "instanceType: p5.48xlarge, efaEnabled: true"


def config(group, section="managedNodeGroups"):
    head = "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\n"
    head += "metadata: {name: lab, region: us-east-1}\n"
    return {"cluster.yaml": f"{head}{section}:\n  - {{name: gpu, {group}}}\n"}


@pytest.mark.parametrize(
    ("section", "group", "found"),
    [
        ("nodeGroups", f"{EFA}, {TARGET % 'cr-0123'}", [BLOCKS]),
        ("nodeGroups", f"{EFA}, {TARGET % '${ODCR}'}", [BLOCKS]),
        ("nodeGroups", f"{EFA}, {TARGET % 'cr-0123'}, placement: {{groupName: own}}", []),
        ("nodeGroups", f"{EFA}, {TARGET % 'cr-0123'}, {AS_BLOCK}", [BLOCKS]),
        ("nodeGroups", EFA, []),
        ("managedNodeGroups", f"{EFA}, {TARGET % 'cr-0123'}", []),
        ("managedNodeGroups", "efaEnable: true", [("warning", "unknown-option")]),
        ("managedNodeGroups", "instancetype: m5.large", [("warning", "unknown-option")]),
        ("managedNodeGroups", "labels: {InstanceType: a}, tags: {Name: b}", []),
    ],
)
def test_findings(section, group, found):
    assert loud(config(group, section)) == found


@pytest.mark.parametrize(
    ("group", "sizes"),
    [("", (2, 2, 2)), ("desiredCapacity: 0", (0, 0, 1)), ("minSize: 1, maxSize: 4", (1, 1, 4))],
)
def test_sizes_take_eksctls_defaults(group, sizes):
    (pool,) = read_files(config(group)).pools
    assert (pool.min_size, pool.requested, pool.max_size) == sizes


def test_a_placeholder_keeps_its_place_in_the_list():
    snapshot = read_files(config("instanceTypes: ['${TYPE}', m5.large]"))
    assert [x.instance_type for x in snapshot.pools[0].launches] == [None, "m5.large"]
    assert "${TYPE}" in snapshot.unresolved[0].reason


@pytest.mark.parametrize(
    ("group", "meant"),
    [
        ("desiredcapacity: 9", "desiredCapacity"),
        ("iam: {withAddonPolicies: {autoscaler: true}}", "autoScaler"),
        (TARGET.replace("ID", "Id") % "cr-0123", "capacityReservationID"),
    ],
)
def test_a_key_in_the_wrong_case_is_reported_and_ignored_as_eksctl_ignores_it(group, meant):
    snapshot = read_files(config(group))
    assert [(o.subject, o.nearest) for o in snapshot.unknown_options] == [("lab/gpu", meant)]
    (pool,) = snapshot.pools
    assert (pool.requested, pool.launches[0].policy.reservation_ids) == (2, ())


def test_a_section_in_the_wrong_case_makes_no_node_group():
    snapshot = read_files(config("minSize: 1", "managedNodegroups"))
    assert [o.nearest for o in snapshot.unknown_options] == ["managedNodeGroups"]
    assert not snapshot.pools
