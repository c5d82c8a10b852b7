"""The Terraform of one running node group of 1 to 5 m5.large, with one thing changed."""

import pytest

from tests.support.cases import case_input
from tests.support.config_files import diagnose_files, found, unchecked

RULE = "config-drift"
CASE = case_input("terraform-desired-size-ignored")
BY_HAND = "a user request update of AutoScalingGroup constraints to min: 0, max: 5, desired: 1"
BY_CALL = "a user request explicitly set group desired capacity"
AGREED = ("desired_size    = 2", "desired_size = 1")
TAGGED = ('"eks:cluster-name"', '"k8s.io/cluster-autoscaler/enabled"')


def diagnosed(*changes, **more):
    files = {path.name: path.read_text() for path in CASE.iterdir()}
    for old, new in changes:
        assert any(old in text for text in files.values())
        files = {name: text.replace(old, new) for name, text in files.items()}
    return diagnose_files(files | more)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (('= ["m5.large"]', '= ["c5.large"]'), "instance types c5.large, but AWS has m5.large"),
        (
            ("use_name_prefix = false", 'capacity_type = "SPOT"'),
            "market Spot, but AWS has On-Demand",
        ),
        (("max_size        = 5", "max_size = 9"), "maximum size 9, but AWS has 5"),
    ],
)
def test_each_kind_of_difference(change, said):
    (finding,) = found(diagnosed(AGREED, change), RULE)
    assert (finding.subject, finding.severity) == ("store/main", "warning")
    assert said in finding.summary


@pytest.mark.parametrize(
    "changes",
    [
        [AGREED],
        [("desired_size    = 2", "")],
        [("desired_size    = 2", "desired_size = var.unset")],
        [AGREED, ('= ["m5.large"]', "= [var.unset]")],
        [('region = "us-east-1"', 'region = "eu-west-1"')],
        [('cluster_name    = "store"', 'cluster_name = "other"')],
        [(BY_HAND, "a monitor alarm Low in state ALARM triggered policy Down")],
    ],
)
def test_near_misses_stay_quiet(changes):
    assert found(diagnosed(*changes), RULE) == []


def test_autoscaler_tags_alone_neither_excuse_nor_accuse():
    assert found(diagnosed(TAGGED), RULE)
    maybe = diagnosed(TAGGED, (BY_HAND, BY_CALL))
    assert not found(maybe, RULE)
    assert "an autoscaler may have changed" in unchecked(maybe, RULE)
    assert found(diagnosed((BY_HAND, BY_CALL)), RULE)


def test_a_name_prefix_still_joins():
    name = "main-20260224224000123400000001"
    (finding,) = found(diagnosed(('"main"', f'"{name}"')), RULE)
    assert finding.subject == f"store/{name}"
    assert "desiredSize=2" in finding.fix.snippet


def test_one_of_two_files_with_that_name_agrees():
    agreeing = (CASE / "main.tf").read_text().replace(*AGREED)
    assert found(diagnosed(**{"prod/main.tf": agreeing}), RULE) == []


def test_eksctl():
    config = (
        "apiVersion: eksctl.io/v1alpha5\nkind: ClusterConfig\nmetadata: {name: store}\n"
        "managedNodeGroups: [{name: main, instanceType: c5.large, minSize: 1, maxSize: 5}]\n"
    )
    (finding,) = found(diagnosed(**{"main.tf": "locals {}", "c.yaml": config}), RULE)
    assert "c5.large" in finding.summary
    assert finding.fix.replaces_nodes
