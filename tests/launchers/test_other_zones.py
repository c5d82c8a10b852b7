"""A fix offers another Availability Zone only to a pool that can use one."""

import pytest

from tests.support.accounts import GPU, Account, in_group, no_capacity, target
from tests.support.cloudtrail import LAUNCHERS
from tests.support.karpenter import Cluster, fleet_error
from tests.support.kube import requirement

NO_ADDRESSES = "There are not enough free addresses in subnet-a"
EFA = {"NetworkInterfaces": [{"DeviceIndex": 0, "InterfaceType": "efa"}]}


@pytest.mark.parametrize(
    ("template", "offered"), [({}, True), (in_group(), False), (target(), False), (EFA, False)]
)
def test_a_full_subnet_is_not_swapped_for_one_that_the_nodes_cannot_use(template, offered):
    account = Account()
    account.records["Subnets"][0]["AvailableIpAddressCount"] = 0
    account.reservation(total=9, free=7)
    account.group(5, template=template)
    account.members(2, slot="cr-1")
    account.fails(NO_ADDRESSES)
    fix = account.finding("subnet-exhausted").fix
    assert ("subnet-b" in fix.summary + fix.snippet) is offered


@pytest.mark.parametrize(("allowed", "subnets"), [("a", ""), ("ac", "abc")])
def test_a_node_pool_keeps_to_its_zones_and_its_class_keeps_the_other_subnets(allowed, subnets):
    cluster = Cluster()
    cluster.offer(GPU, "abc")
    zones = requirement("topology.kubernetes.io/zone", *(f"us-east-1{z}" for z in allowed))
    cluster.node_pool("on-demand", more=[zones])
    cluster.node_class(zones="ab")
    cluster.pods_wait()
    cluster.launch_fails(fleet_error(f"InsufficientInstanceCapacity: {no_capacity()}"))
    snippet = cluster.finding("insufficient-capacity").fix.snippet
    assert "".join(z for z in "abc" if f"subnet-{z}" in snippet) == subnets


def test_parallelcluster_takes_several_subnets_only_with_a_list_of_instances():
    account, slurm = Account(), LAUNCHERS["slurm"]
    account.offer(GPU, "abc")
    slurm.template(account)
    slurm.launch(account, 2, 3, error=("InsufficientInstanceCapacity", no_capacity()))
    snippet = account.finding("insufficient-capacity").fix.snippet
    assert "subnet-b" in snippet
    assert f"- InstanceType: {GPU}" in snippet
