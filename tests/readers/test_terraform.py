import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity.core.documents import InputError
from tests.support.config_files import loud, read_files

BLOCKS = ("warning", "placement-group-blocks-reservation")
GROUP = 'resource "aws_eks_node_group" "g" {\n cluster_name = "c"\n instance_types = %s\n}\n'
VARIABLE = 'variable "t" {\n default = ["m5.large"]\n}\n'
MODULE = """
variable "odcr" {}
resource "aws_ec2_capacity_reservation" "r" {
  instance_type           = "p5.48xlarge"
  instance_platform       = "Linux/UNIX"
  availability_zone       = "us-east-1a"
  instance_count          = 4
  instance_match_criteria = "targeted"
}
module "eks" {
  source  = "terraform-aws-modules/eks/aws"
  version = "~> %s.0"
  eks_managed_node_group_defaults = { instance_types = ["p5.48xlarge"] }
  eks_managed_node_groups = {
    gpu = {
      enable_efa_support = %s
      capacity_reservation_specification = {
        capacity_reservation_target = { capacity_reservation_id = %s }
      }
    }
  }
}
"""


def types(files):
    return [x.instance_type for pool in read_files(files).pools for x in pool.launches]


@pytest.mark.parametrize(
    ("expression", "listed"),
    [
        ('[for s in ["large", "xlarge"] : "m5.${s}" if s != "large"]', ["m5.xlarge"]),
        ('concat([var.none], ["m5.large"])', [None, "m5.large"]),
        ('lookup({ a = ["c5.large"] }, "b", ["m5.large"])', ["m5.large"]),
        ('try({ a = 1 }.b, split(",", "c5.large,m5.large"))', ["c5.large", "m5.large"]),
        ('try(module.remote.types, ["m5.large"])', [None]),
        ('1 + 1 > 1 && !false ? ["c5.large"] : ["m5.large"]', ["c5.large"]),
        ('var.none ? ["c5.large"] : ["m5.large"]', [None]),
        ('tolist(toset(["m5.large", "c5.large"]))', ["c5.large", "m5.large"]),
        ('[{ t = "m5.large" }][*].t', ["m5.large"]),
        ('[format("m5.%dxlarge", 2)]', ["m5.2xlarge"]),
    ],
)
def test_expressions(expression, listed):
    assert types({"main.tf": GROUP % expression}) == listed


@pytest.mark.parametrize(
    ("tfvars", "winner"),
    [
        ({"terraform.tfvars": "c5", "a.auto.tfvars": "r5"}, "r5.large"),
        ({"z.auto.tfvars": "c5", "envs/prod.tfvars": "r5"}, "r5.large"),
        ({"dev.tfvars": "c5", "prod.tfvars": "r5"}, None),
        ({"example.tfvars": "c5"}, "m5.large"),
    ],
)
def test_tfvars_precedence(tfvars, winner):
    files = {name: f't = ["{family}.large"]\n' for name, family in tfvars.items()}
    assert types(files | {"main.tf": VARIABLE + GROUP % "var.t"}) == [winner]


def test_a_local_module_is_read_once_with_its_callers_values():
    call = (
        'module "m" {\n source = "./m"\n for_each = toset(["c5"])\n t = ["${each.key}.large"]\n}\n'
    )
    (pool,) = read_files({"main.tf": call, "m/main.tf": VARIABLE + GROUP % "var.t"}).pools
    assert (pool.instance_types, str(pool.locate("types"))) == (["c5.large"], "main.tf:4")


@pytest.mark.parametrize(
    ("version", "efa", "target", "found"),
    [
        (20, "true", '"cr-0123"', [BLOCKS]),
        (21, "true", "var.odcr", [BLOCKS]),
        (21, "true", "aws_ec2_capacity_reservation.r.id", [BLOCKS]),
        (21, "false", "aws_ec2_capacity_reservation.r.id", []),
        (21, "true", "null", []),
        (19, "true", '"cr-0123"', [("warning", "unknown-option")]),
    ],
)
def test_efa_in_the_eks_module(version, efa, target, found):
    assert loud({"main.tf": MODULE % (version, efa, target)}) == found


@pytest.mark.parametrize("doubled", ["[{0}, {0}]", "concat({0}, {0})", '"${{{0}}}${{{0}}}"'])
def test_cycles_and_growth_are_bounded(doubled):
    lines = [f"l{n + 1} = {doubled.format(f'local.l{n}')}" for n in range(40)]
    text = 'locals {\nl0 = ["x"]\nloop = local.loop\n' + "\n".join(lines) + "\n}\n"
    assert not any(types({"main.tf": text + GROUP % "flatten([local.l40])"}))
    assert types({"main.tf": text + GROUP % "local.loop"}) == [None]


@given(
    st.recursive(
        st.sampled_from(["null", "1", "true", '"a"', "var.none", "[]", "{}"]),
        lambda inner: st.builds(
            str.format,
            st.sampled_from(
                [
                    *(f"{name}({{}}, {{}})" for name in ("merge", "element", "format", "try")),
                    *("[{}, {}]", "({})[{}]", "({} / {})", "[for x in {} : {}]", "{{ ({}) = {} }}"),
                ]
            ),
            inner,
            inner,
        ),
        max_leaves=6,
    )
)
def test_nonsense_is_never_a_finding(expression):
    assert loud({"main.tf": GROUP % expression}) == []


def test_a_syntax_error_gives_the_line():
    with pytest.raises(InputError, match=r"main\.tf:3"):
        read_files({"main.tf": GROUP % "= 1"})


def test_an_actual_name_is_an_error():
    bucket = 'resource "aws_s3_bucket" "b" {\n bucket = "%s-${var.none}"\n}\n'
    assert loud({"main.tf": bucket % "My_Data"}) == [("error", "derived-name-invalid")]
    assert loud({"main.tf": bucket % "my-data"}) == []


def test_a_plan_joins_the_modules_group_to_its_template():
    prefix = 'module.eks.module.eks_managed_node_group["gpu"].'
    target = {"capacity_reservation_target": [{"capacity_reservation_id": "cr-0123"}]}
    values = {
        "aws_placement_group": {"name": "lab-gpu", "strategy": "cluster"},
        "aws_launch_template": {
            "placement": [{"group_name": "lab-gpu"}],
            "capacity_reservation_specification": [target],
        },
        "aws_eks_node_group": {"instance_types": ["p5.48xlarge"], "launch_template": [{}]},
    }
    resources = [
        {"address": f"{prefix}{k}.this", "type": k, "values": v} for k, v in values.items()
    ]
    unknown = {"after_unknown": {"launch_template": [{"id": True}]}}
    plan = {
        "format_version": "1.2",
        "planned_values": {"root_module": {"child_modules": [{"resources": resources}]}},
        "resource_changes": [{"address": resources[-1]["address"], "change": unknown}],
    }
    assert loud({"plan.json": json.dumps(plan)}) == [BLOCKS]
