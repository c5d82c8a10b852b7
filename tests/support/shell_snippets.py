"""Runs a shell snippet with real bash and jq, and has botocore judge each `aws` call in it."""

import json
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import botocore.session
from botocore import xform_name
from botocore.validate import validate_parameters

from tests.support.programs import require

# Records its arguments, and answers the calls whose output a snippet reads.
_RECORDER = r"""
aws() {
  printf '%s\0' "$@" '--end' >> "$CALLS"
  case "$*" in
    *LaunchTemplateData*) echo "$TEMPLATE" ;;
    *VersionNumber*) echo 7 ;;
    *'].MixedInstancesPolicy'*) echo "$POLICY" ;;
    *'].LaunchTemplate '*) echo "$SPECIFICATION" ;;
    *nodegroup.version*) echo 1.30 ;;
    *nodegroup.releaseVersion*) echo 1.30.0-20250101 ;;
    *describe-nodegroup*) echo "$NODEGROUP" ;;
  esac
}
"""
_GLOBAL_OPTIONS = ("--region", "--query", "--output", "--max-items")
_RENAMED = {"--kubernetes-version": "--version"}  # the CLI has a --version of its own
_SPECIFICATION = {"LaunchTemplateId": "lt-pool", "LaunchTemplateName": "pool", "Version": "1"}


def recorded_calls(snippet, *, template=None, policy=None, node_group=None):
    """The words of each `aws` call."""
    require("jq", "apt install jq")
    answers = {
        "TEMPLATE": template or {"ImageId": "ami-1", "UserData": "c2VjcmV0"},
        "SPECIFICATION": _SPECIFICATION,
        "POLICY": policy or {"LaunchTemplate": {"LaunchTemplateSpecification": _SPECIFICATION}},
        "NODEGROUP": {
            "nodegroup": {
                "clusterName": "lab",
                "nodeRole": "arn:aws:iam::111122223333:role/node",
                "subnets": ["subnet-a"],
                **(node_group or {}),
            }
        },
    }
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "calls")
        env = {key: json.dumps(value) for key, value in answers.items()}
        env |= {"CALLS": str(log), "PATH": "/usr/bin:/bin:/usr/local/bin"}
        run = subprocess.run(
            ["bash", "-o", "pipefail", "-c", _RECORDER + snippet],
            env=env,
            cwd=folder,
            capture_output=True,
            text=True,
        )
        assert (run.returncode, run.stderr) == (0, ""), snippet
        return [call.split("\0") for call in log.read_text().split("\0--end\0")[:-1]]


def requests_of(snippet, **answers):
    """Each call's parameters by its operation. Fails on any that botocore would not send."""
    return dict(_request(words) for words in recorded_calls(snippet, **answers))


@cache
def service_model(name):
    return botocore.session.get_session().get_service_model(name)


def _request(words):
    service, action, *rest = words
    model = service_model(service)
    name = next(n for n in model.operation_names if xform_name(n, "-") == action)
    shape = model.operation_model(name).input_shape
    members = {f"--{xform_name(member, '-')}": member for member in shape.members}
    parameters = {}
    for option, values in _options(rest).items():
        if option == "--cli-input-json":
            parameters |= json.loads(values[0])
        elif option not in _GLOBAL_OPTIONS:
            member = members[_RENAMED.get(option, option)]
            parameters[member] = _parsed(shape.members[member], values)
    check_parameters(parameters, shape)
    return name, parameters


def check_parameters(parameters, shape):
    validate_parameters(parameters, shape)
    _check_choices(parameters, shape)


def _check_choices(value, shape):
    """botocore leaves enums to the server."""
    if shape.type_name == "structure":
        for key, item in value.items():
            _check_choices(item, shape.members[key])
    elif shape.type_name == "list":
        for item in value:
            _check_choices(item, shape.member)
    elif shape.type_name == "string" and shape.enum:
        assert value in shape.enum


def _options(words):
    options = {}
    for word in words:
        if word.startswith("--"):
            values = options[word] = []
        else:
            values.append(word)
    return options


def _parsed(shape, values):
    if shape.type_name in ("list", "structure") and values[0].startswith(("[", "{")):
        return json.loads(values[0])
    if shape.type_name == "list":
        return [_parsed(shape.member, [value]) for value in values]
    (text,) = values
    if shape.type_name != "structure":
        return {"integer": int, "double": float}.get(shape.type_name, str)(text)
    pairs = (pair.split("=", 1) for pair in text.split(","))
    return {key: _parsed(shape.members[key], [value]) for key, value in pairs}
