"""Keys that the EKS module drops, and type lists that go to other remote modules."""

import pytest

from tests.support.config_files import loud, read_files

EKS = """module "eks" {
  source       = "terraform-aws-modules/eks/aws"
  version      = "%s"
  cluster_name = "c"
  %s_managed_node_groups = {
    g = { %s }
  }
}
"""
COSTLY = [("warning", "type-order-costly")]
TYPES = 'instance_types = ["m5.4xlarge", "m5.large"]'
OVERRIDE = 'override = [{ instance_type = "m5.large" }]'


def dropped(text):
    return [(o.option, o.nearest) for o in read_files({"main.tf": text}).unknown_options]


@pytest.mark.parametrize(
    ("version", "kind", "group", "key", "meant"),
    [
        ("~> 20.0", "eks", 'instance_type = "m5.large"', "instance_type", "instance_types"),
        ("21.1.0", "self", 'instance_types = ["m5.large"]', "instance_types", "instance_type"),
        (">= 19", "eks", "desired_capacity = 3", "desired_capacity", "desired_size"),
        ("20.3.0", "eks", "enable_efa_support = true", "enable_efa_support", None),
        (
            "~> 21.0",
            "eks",
            'capacity_reservation_specification = { capacity_reservation_id = "cr-1" }',
            "capacity_reservation_id",
            "capacity_reservation_specification.capacity_reservation_target"
            ".capacity_reservation_id",
        ),
        ("~> 21.0", "self", f"mixed_instances_policy = {{ {OVERRIDE} }}", "override", None),
    ],
)
def test_a_dropped_key_is_reported(version, kind, group, key, meant):
    assert dropped(EKS % (version, kind, group)) == [(key, meant)]


@pytest.mark.parametrize(
    ("version", "kind", "group"),
    [
        ("~> 20.0", "self", 'instance_type = "m5.large"'),
        ("~> 20.3", "eks", "enable_efa_support = true"),
        ("~> 20.0", "self", f"mixed_instances_policy = {{ {OVERRIDE} }}"),
        ("~> 20.0", "eks", 'labels = { instance_type = "a" }, instance_type = null'),
        ("~> 20.0", "eks", 'create = false, instance_type = "m5.large"'),
        ("~> 22.0", "eks", "something_new = 1"),
    ],
)
def test_near_misses_stay_quiet(version, kind, group):
    assert dropped(EKS % (version, kind, group)) == []


def test_a_key_that_the_callers_own_code_reads_is_no_mistake():
    text = EKS % ("20.0.0", "eks", "asg_tags = { a = 1 }")
    assert dropped(text + "locals {\n t = [for g in var.groups : g.asg_tags]\n}\n") == []
    passed_on = EKS % ("20.0.0", "eks", 'instance_type = try(local.g.instance_type, "a")')
    assert dropped(passed_on) == [("instance_type", "instance_types")]


def test_a_dropped_key_does_not_shape_the_pool():
    text = EKS % ("20.0.0", "eks", 'instanceTypes = ["m5.large"]')
    assert read_files({"main.tf": text}).pools[0].instance_types == ["t3.medium"]


def call(source, inputs):
    return {"main.tf": f'module "m" {{\n source = "{source}"\n {inputs}\n}}\n'}


@pytest.mark.parametrize(
    ("source", "inputs", "found"),
    [
        ("cloudposse/eks-node-group/aws", TYPES, COSTLY),
        ("acme/platform/aws", f'node_pools = [{{ name = "a", {TYPES} }}]', COSTLY),
        ("acme/eks/aws", f"worker_{TYPES}", COSTLY),
        (
            "terraform-aws-modules/eks/aws",
            f'version = "17.24.0"\nnode_groups = {{ a = {{ {TYPES} }} }}',
            COSTLY,
        ),
        ("cloudposse/eks-node-group/aws", f'{TYPES}\ncapacity_type = "SPOT"', []),
        ("cloudposse/eks-node-group/aws", f"{TYPES}\ncapacity_type = var.unset", []),
        ("cloudposse/eks-node-group/aws", f"{TYPES}\nenabled = false", []),
        ("acme/eks/aws", f"self_managed_node_groups = {{ a = {{ {TYPES} }} }}", []),
        ("acme/eks/aws", f"{TYPES}\nuse_spot = true", []),
        ("acme/eks/aws", f"excluded_{TYPES}", []),
        ("acme/eks/aws", 'instance_types = ["m7g.large"]', []),
        ("philips-labs/github-runner/aws", TYPES, []),
    ],
)
def test_type_lists_of_other_modules(source, inputs, found):
    assert loud(call(source, inputs)) == found


def test_the_rest_of_such_a_module_is_still_not_checked():
    snapshot = read_files(call("acme/eks/aws", TYPES))
    assert [pool.instance_types for pool in snapshot.pools] == [["m5.4xlarge", "m5.large"]]
    assert "was not read" in snapshot.unresolved[0].reason
