"""Validators too large for CI. `make validate-snippets` installs them, and runs these tests."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from capacity.core.pools import PoolKind, Tool
from tests.support.shell_snippets import recorded_calls
from tests.support.snippet_forms import aws_commands, forms_for, merged

HOME = Path(os.environ.get("SNIPPET_VALIDATORS", "")).resolve()
pytestmark = pytest.mark.skipif(
    "SNIPPET_VALIDATORS" not in os.environ, reason="run `make validate-snippets`"
)


def run(program, *words, folder=None, stdin=None, **env):
    command = [HOME / program, *words]
    return subprocess.run(
        command, cwd=folder, input=stdin, text=True, capture_output=True, env=os.environ | env
    )


def test_the_aws_cli_parses_every_call():
    """A call that gets as far as the closed port has passed the CLI's own validation."""
    calls = [words for command in aws_commands() for words in recorded_calls(command)]
    by_options = {(*w[:2], *(word for word in w if word.startswith("--"))): w for w in calls}
    for words in by_options.values():
        closed = ("--endpoint-url", "http://127.0.0.1:9", "--region", "us-east-1")
        answer = run("conda/bin/aws", *words, *closed, AWS_MAX_ATTEMPTS="1")
        assert "Could not connect to the endpoint URL" in answer.stderr, words


TERRAFORM = {
    "aws_launch_template": {},
    "aws_autoscaling_group": {
        "min_size": "= 0",
        "max_size": "= 4",
        "mixed_instances_policy": "{\nlaunch_template {\n}\n}",
    },
    "aws_eks_node_group": {
        "cluster_name": '= "lab"',
        "node_role_arn": '= "arn:aws:iam::111122223333:role/node"',
        "subnet_ids": '= ["subnet-1"]',
        "scaling_config": "{\nmax_size = 4\n}",
    },
}


def as_resource(number, kind, text):
    """Adds what the resource requires and the snippet leaves as it is."""
    rest = (f"{k} {v}" for k, v in TERRAFORM[kind].items() if not re.search(f"^{k} ", text, re.M))
    body = "\n".join([text, *rest])
    if "launch_template {" not in body:
        body = body.replace("policy {", "policy {\nlaunch_template {\n}")
    specification = 'launch_template_specification {\nlaunch_template_id = "lt-1"\n}'
    body = body.replace("launch_template {", f"launch_template {{\n{specification}")
    body = body.replace("scaling_config {", "scaling_config {\nmin_size = 0\ndesired_size = 1")
    body = re.sub(r"\b(aws_\w+|module)\.[\w.]+\.id\b", '"cr-1"', body)
    return f'resource "{kind}" "r{number}" {{\n{body}\n}}\n'


def tofu_errors(folder, parts):
    (folder / "main.tf").write_text("".join(as_resource(n, *part) for n, part in enumerate(parts)))
    provider = 'terraform {\nrequired_providers {\naws = { source = "%s" }\n}\n}\n'
    (folder / "versions.tf").write_text(provider % "registry.terraform.io/hashicorp/aws")
    start = run("conda/bin/tofu", "init", f"-plugin-dir={HOME}/conda/plugins", folder=folder)
    assert start.returncode == 0, start.stderr
    report = json.loads(run("conda/bin/tofu", "validate", "-json", folder=folder).stdout)
    return [(d["summary"], d["detail"], d["snippet"]["code"]) for d in report["diagnostics"]]


def test_tofu_accepts_every_terraform_snippet(tmp_path):
    forms = forms_for(Tool.TERRAFORM)
    assert all(form.sections() for form in forms)
    parts = sorted({part for form in forms for part in form.sections()})
    wrong = ("aws_eks_node_group", 'subnets = ["subnet-1"]')
    errors = tofu_errors(tmp_path, [*parts, wrong])
    assert [code for _, _, code in errors] == [wrong[1]], errors


def test_the_eks_module_has_every_input(tmp_path):
    """Terraform silently drops a key that an object's type lacks, so each must come back."""
    (tmp_path / "variables.tf").write_text((HOME / "upstream/eks-module/variables.tf").read_text())
    forms = dict(enumerate(forms_for(Tool.TERRAFORM_EKS_MODULE)))
    texts = {
        n: re.sub(r"\b(aws_\w+|module)\.[\w.]+\.id\b", '"cr-1"', f.text) for n, f in forms.items()
    }
    for kind, variable in (
        (PoolKind.EKS_NODE_GROUP, "eks_managed_node_groups"),
        (PoolKind.AUTO_SCALING_GROUP, "self_managed_node_groups"),
    ):
        groups = "".join(f"g{n} = {{\n{texts[n]}\n}}\n" for n, f in forms.items() if f.kind == kind)
        (tmp_path / "terraform.tfvars").write_text(f"{variable} = {{\n{groups}}}\n")
        typed, written = (
            tofu_value(tmp_path, expression)
            for expression in (f"var.{variable}", "local.written")
            if (tmp_path / "written.tf").write_text(f"locals {{\nwritten = {{\n{groups}}}\n}}\n")
        )
        assert len(written) > 5
        assert {*leaves(written)} <= {*leaves(typed)}


def tofu_value(folder, expression):
    answer = run("conda/bin/tofu", "console", folder=folder, stdin=f"jsonencode({expression})")
    assert answer.returncode == 0, answer.stderr
    return json.loads(json.loads(answer.stdout))


def leaves(value, path=()):
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, key))
    else:
        yield path, value


def test_eksctls_schema_accepts_every_eksctl_snippet():
    schema = json.loads((HOME / "upstream/eksctl/schema.json").read_text())

    def errors(section, group):
        config = {
            "apiVersion": "eksctl.io/v1alpha5",
            "kind": "ClusterConfig",
            "metadata": {"name": "lab", "region": "us-east-1"},
            section: [{"name": "gpu", **group}],
        }
        return [error.message for error in Draft7Validator(schema).iter_errors(config)]

    assert errors("nodeGroups", {"instanceTypes": ["m5.large"]})
    for form in forms_for(Tool.EKSCTL):
        section = "managedNodeGroups" if form.kind == PoolKind.EKS_NODE_GROUP else "nodeGroups"
        assert errors(section, form.data) == [], form.text


_VALIDATE_QUEUES = """
import json, sys
from pcluster.schemas.cluster_schema import SlurmQueueSchema
print(json.dumps([SlurmQueueSchema().validate(queue) for queue in json.load(sys.stdin)]))
"""


def test_parallelclusters_schema_accepts_every_queue():
    def queue(part):
        part = part.get("SlurmQueues", [part])[0]
        flexible = "Instances" in part.get("ComputeResources", [{}])[0]
        base = {
            "Name": "queue",
            "Networking": {"SubnetIds": ["subnet-0123456789abcdef0"]},
            "ComputeResources": [
                {"Name": "gpu"} | ({} if flexible else {"InstanceType": "c5.large"})
            ],
        }
        return merged(base, part)

    queues = [queue(form.data) for form in forms_for(Tool.PARALLELCLUSTER)]
    stdin = json.dumps([queue({"SubnetIds": []}), *queues])
    answer = run(
        "pcluster/bin/python", "-c", _VALIDATE_QUEUES, stdin=stdin, AWS_DEFAULT_REGION="us-east-1"
    )
    assert answer.returncode == 0, answer.stderr
    wrong, *errors = json.loads(answer.stdout)
    assert wrong
    assert [(q, error) for q, error in zip(queues, errors, strict=True) if error] == []
