"""The validators that need only Python packages, bash and jq."""

import json

import yaml
from cfnlint.api import ManualArgs, lint

from capacity.core.pools import Tool
from tests.support.shell_snippets import check_parameters, requests_of, service_model
from tests.support.snippet_forms import aws_commands, forms_for, merged

TEMPLATE = {"LaunchTemplateId": "lt-0123456789abcdef0", "Version": "1"}
SUBNETS = ["subnet-0123456789abcdef0"]
RESOURCES = {
    "AWS::EC2::LaunchTemplate": {"LaunchTemplateData": {"ImageId": "ami-0123456789abcdef0"}},
    "AWS::AutoScaling::AutoScalingGroup": {
        "MinSize": "0",
        "MaxSize": "4",
        "VPCZoneIdentifier": SUBNETS,
        "MixedInstancesPolicy": {"LaunchTemplate": {"LaunchTemplateSpecification": TEMPLATE}},
    },
    "AWS::EKS::Nodegroup": {
        "ClusterName": "lab",
        "NodeRole": "arn:aws:iam::111122223333:role/node",
        "Subnets": SUBNETS,
    },
}


def test_botocore_accepts_every_call_of_every_command():
    operations = {name for command in aws_commands() for name in requests_of(command)}
    assert operations >= {
        *("CreateLaunchTemplateVersion", "UpdateAutoScalingGroup", "ResumeProcesses"),
        *("CreateNodegroup", "UpdateNodegroupVersion", "UpdateNodegroupConfig"),
        *("ModifyCapacityReservation", "RequestServiceQuotaIncrease"),
    }


def cfn_lint_errors(parts, constraints=()):
    """`constraints` are snippets that go into a parameter."""
    resources = {
        f"R{number}": {"Type": kind, "Properties": merged(RESOURCES[kind], yaml.safe_load(text))}
        for number, (kind, text) in enumerate(parts)
    }
    parameters = {f"P{n}": {"Type": "String", **more} for n, more in enumerate(constraints)}
    template = json.dumps({"Parameters": parameters, "Resources": resources})
    matches = lint(template, config=ManualArgs(regions=["us-east-1"]))
    return [(m.rule.id, m.message) for m in matches if m.rule.id.startswith("E")]


def test_cfn_lint_accepts_every_cloudformation_snippet():
    forms = forms_for(Tool.CLOUDFORMATION)
    parts = sorted({part for form in forms for part in form.sections()})
    assert cfn_lint_errors(parts, [form.data for form in forms if not form.sections()]) == []


def test_cfn_lint_would_see_a_wrong_key():
    assert cfn_lint_errors([("AWS::EKS::Nodegroup", "SubnetIds: [subnet-1]")])


def test_run_instances_accepts_every_ray_node_config():
    shape = service_model("ec2").operation_model("RunInstances").input_shape
    configs = [
        form.data["node_config"] for form in forms_for(Tool.RAY) if "node_config" in form.data
    ]
    assert len(configs) > 5
    for config in configs:
        config.pop("SubnetIds", None)  # Ray's own key: it passes one of them as SubnetId
        check_parameters({"MinCount": 1, "MaxCount": 1, **config}, shape)
