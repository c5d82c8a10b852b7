"""Settings in the shape of AWS's API, written for jq, Terraform and CloudFormation."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

from capacity.launchers.wording import yaml_snippet

# A dotted path for each setting, such as "Placement.GroupName". None removes the setting.
Settings = dict[str, Any]

_TERRAFORM_ADDRESS = re.compile(r"(aws_\w+|module|data)\.[\w.-]+")


def nested(settings: Settings) -> dict[str, Any]:
    tree: dict[str, Any] = {}
    for path, value in settings.items():
        *parents, name = path.split(".")
        branch = tree
        for parent in parents:
            branch = branch.setdefault(parent, {})
        branch[name] = value
    return tree


def jq_program(settings: Settings) -> str:
    return " | ".join(
        f"del(.{path})" if value is None else f".{path} = {json.dumps(value)}"
        for path, value in settings.items()
    )


def cloudformation(resource: str, settings: Settings, *comments: str) -> str:
    if not settings:
        return ""
    values = {key: {"Ref": "AWS::NoValue"} if v is None else v for key, v in settings.items()}
    return yaml_snippet(nested(values), f"In the Properties of the {resource}:", *comments)


def terraform(resource: str, settings: Settings, *comments: str) -> str:
    """In a resource, a nested object is a block. Paths may be spelt as in the API."""
    return _hcl(f"In the {resource}:", settings, comments, blocks=True)


def module_inputs(settings: Settings, *comments: str) -> str:
    return _hcl("In the node group's inputs:", settings, comments, blocks=False)


def sections(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _hcl(heading: str, settings: Settings, comments: tuple[str, ...], *, blocks: bool) -> str:
    if not settings and not comments:
        return ""
    lines = [f"# {comment}" for comment in (heading, *comments)]
    return "\n".join([*lines, *_body(nested(settings), blocks)])


def _body(tree: dict[str, Any], blocks: bool) -> Iterator[str]:
    for key, value in tree.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", key).lower()
        if isinstance(value, dict):
            yield from _braces(f"{name} {{" if blocks else f"{name} = {{", value, blocks)
        elif not (isinstance(value, list) and value and isinstance(value[0], dict)):
            yield f"{name} = {_value(value)}"
        elif blocks:
            yield from (line for item in value for line in _braces(f"{name} {{", item, blocks))
        else:
            items = (", ".join(_body(item, blocks)) for item in value)
            yield from (f"{name} = [", *(f"  {{ {item} }}," for item in items), "]")


def _braces(opening: str, tree: dict[str, Any], blocks: bool) -> Iterator[str]:
    yield from (opening, *(f"  {line}" for line in _body(tree, blocks)), "}")


def _value(value: object) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_value, value))}]"
    if isinstance(value, str) and _TERRAFORM_ADDRESS.fullmatch(value):
        return f"{value}.id"  # a resource that the same files declare
    return re.sub(r"([$%])\{", r"\1\1{", json.dumps(value))
