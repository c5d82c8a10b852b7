"""A copy of a node group's Auto Scaling group has the same tags, and is a pool of its own."""

import pytest

from tests.support.accounts import Account, no_capacity

TAGS = [{"Key": "eks:cluster-name", "Value": "lab"}, {"Key": "eks:nodegroup-name", "Value": "gpu"}]


@pytest.mark.parametrize("copy", ["a-copy", "z-copy"])
@pytest.mark.parametrize(("eks_read", "name"), [(True, "lab/gpu"), (False, "eks-gpu")])
def test_the_two_do_not_merge(copy, eks_read, name):
    account = Account()
    account.group(0, name=copy, Tags=TAGS)
    account.group(5, name="eks-gpu", Tags=TAGS)
    account.members(2)
    account.fails(no_capacity())
    if eks_read:
        account.node_group(nodegroupName="gpu")
    diagnosis = account.diagnose()
    counts = {pool.name: (pool.obtained, pool.requested) for pool in diagnosis.snapshot.pools}
    assert counts == {name: (2, 5), copy: (0, 0)}
    assert list(diagnosis.causes()) == [name]
