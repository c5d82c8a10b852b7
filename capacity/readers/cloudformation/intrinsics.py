"""Evaluates a CloudFormation template for one set of parameter values."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from typing import Any

from capacity.core.documents import Document, KeyPath
from capacity.readers.budget import OverBudget, charge
from capacity.readers.declared.kinds import BY_CLOUDFORMATION_TYPE
from capacity.readers.declared.names import ACCOUNT, REGION
from capacity.readers.declared.values import (
    TOO_LARGE,
    Block,
    Reference,
    Resource,
    Text,
    Unknown,
    as_text,
    first_unknown,
    joined,
    literal,
)

_NAME_KEYS = {"aws_eks_cluster": "name", "aws_s3_bucket": "bucket_name"}  # what Ref returns


def section(data: Any, *keys: str) -> dict[Any, Any]:
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data if isinstance(data, dict) else {}


class Template:
    def __init__(self, document: Document, given: dict[str, Any], region: str | None) -> None:
        charge(items=len(section(document.data, "Resources")) + len(given))
        self.document, self.given, self.region = document, given, region
        self._known: dict[tuple[str, str], Any] = {}
        self.resources: dict[str, Resource] = {}
        for name, body in section(document.data, "Resources").items():
            if kind := BY_CLOUDFORMATION_TYPE.get(str(section(body).get("Type"))):
                charge(2)
                location = document.locate("Resources", name)
                settings = partial(self._properties, name, body)
                self.resources[name] = Resource(kind, str(name), location, settings)

    def exists(self, resource: Resource) -> bool | Unknown:
        name = section(self.document.data, "Resources", resource.address).get("Condition")
        return True if name is None else self._condition(name)

    def _properties(self, name: str, body: dict[str, Any]) -> Any:
        exists = self.exists(self.resources[name])
        if isinstance(exists, Unknown):
            return exists
        work = partial(self._value, body.get("Properties"), ("Resources", name, "Properties"))
        return self._once("resource", name, work)

    def _once(self, kind: str, name: str, work: Callable[[], Any]) -> Any:
        if (kind, name) not in self._known:
            self._known[kind, name] = Unknown(f"{name}, which refers to itself")
            try:
                self._known[kind, name] = work()
            except OverBudget:
                self._known[kind, name] = TOO_LARGE
            except RecursionError:
                self._known[kind, name] = Unknown(f"{name}, which is nested too deeply")
        return self._known[kind, name]

    def _value(self, value: Any, path: KeyPath) -> Any:
        charge(1, items=len(path))
        if isinstance(value, str):
            return literal(value, self.document.locate(*path))
        if isinstance(value, list):
            items = (self._value(item, (*path, n)) for n, item in enumerate(value))
            return [item for item in items if item is not None]
        if not isinstance(value, dict):
            return value
        if "Fn::Transform" in value:
            return Unknown("a macro")
        for key, argument in value.items() if len(value) == 1 else ():
            if key in ("Ref", "Condition") or str(key).startswith("Fn::"):
                try:
                    return self._call(key.removeprefix("Fn::"), argument, (*path, key))
                except (AttributeError, LookupError, TypeError, ValueError):
                    return Unknown(f"this use of {key}")
        block = Block({str(key): self._value(item, (*path, key)) for key, item in value.items()})
        block.locations = {str(key): self.document.locate(*path, key) for key in value}
        return block

    def _call(self, name: str, argument: Any, path: KeyPath) -> Any:
        match name:
            case "Ref":
                return self._ref(str.__str__(argument))
            case "GetAtt":
                return self._ref(argument if isinstance(argument, str) else ".".join(argument))
            case "Condition":
                return self._condition(argument)
            case "Sub":
                return self._sub(argument, path)
            case "Base64":
                return self._value(argument, path)
            case "If":
                truth = self._condition(argument[0])
                branch = 1 if truth else 2
                if isinstance(truth, Unknown):
                    return truth
                return self._value(argument[branch], (*path, branch))
        if not isinstance(argument, list):
            return Unknown(f"Fn::{name}")
        return self._apply(name, [self._value(x, (*path, n)) for n, x in enumerate(argument)], path)

    def _apply(self, name: str, values: list[Any], path: KeyPath) -> Any:
        unknown = next((Unknown(x.why) for x in values if isinstance(x, Unknown)), None)
        match name, values:
            case "And" | "Or", _:
                decisive = name == "Or"
                return decisive if any(x is decisive for x in values) else unknown or not decisive
            case "Join", [glue, list(items)]:
                charge(items=len(items))
                parts = [part for item in items for part in (glue, item)][1:]
                return joined(parts, self.document.locate(*path))
            case _ if unknown:
                return unknown
            case "Not", [bool(truth)]:
                return not truth
            case "Equals", [left, right] if not first_unknown(values):
                return (as_text(left) or left) == (as_text(right) or right)
            case "Select", [index, list(items)]:
                return items[int(index)]
            case "Split", [glue, text]:
                charge(items=text.count(glue), characters=len(text))
                return [Text(part, getattr(text, "location", None)) for part in text.split(glue)]
            case "FindInMap", [*keys]:
                return self._mapped(keys)
        return Unknown(f"Fn::{name}")

    def _mapped(self, keys: list[Any]) -> Any:
        value: Any = section(self.document.data, "Mappings")
        path: KeyPath = ("Mappings",)
        for wanted in keys[:3]:
            charge(items=len(value))
            key = next((key for key in value if as_text(key) == as_text(wanted)), None)
            if key is None:
                return keys[3]["DefaultValue"]
            value, path = value[key], (*path, key)
        return self._once("mapping", str(path), partial(self._value, value, path))

    def _condition(self, name: Any) -> bool | Unknown:
        written = section(self.document.data, "Conditions").get(str(name))
        work = partial(self._value, written, ("Conditions", str(name)))
        truth = self._once("condition", str(name), work)
        return truth if isinstance(truth, bool | Unknown) else Unknown(f"the condition {name}")

    def _sub(self, argument: Any, path: KeyPath) -> Any:
        text, own = (argument, {}) if isinstance(argument, str) else argument
        charge(text.count("${"), characters=len(text))
        bound = {key: self._value(item, (*path, 1, key)) for key, item in own.items()}
        location, parts = self.document.locate(*path), []
        for number, piece in enumerate(re.split(r"\$\{([^!{}][^{}]*)\}", text)):
            if number % 2 == 0:
                parts.append(literal(piece, location))
            else:
                parts.append(bound[piece] if piece in bound else self._ref(piece.strip()))
        return Unknown("a dynamic reference") if "{{" in text else joined(parts, location)

    def _ref(self, name: str) -> Any:
        charge(1, characters=len(name))
        pseudo = {
            "AWS::NoValue": None,
            "AWS::AccountId": ACCOUNT,
            "AWS::Region": self.region or REGION,
        }
        if name in pseudo:
            return pseudo[name]
        if name in section(self.document.data, "Parameters"):
            return self._parameter(name)
        resource = self.resources.get(name.partition(".")[0])
        if resource is None:
            return Unknown(name)
        if resource.kind in _NAME_KEYS and "." not in name:
            written = resource.settings.get(_NAME_KEYS[resource.kind])
            return written.value or Unknown(name)
        return Reference(name, resource=resource)

    def _parameter(self, name: str) -> Any:
        declared = section(self.document.data, "Parameters", name)
        kind, value = str(declared.get("Type")), self.given.get(name)
        if value is None and (default := as_text(declared.get("Default"))) is not None:
            value = literal(default, self.document.locate("Parameters", name, "Default"))
        if value is None or kind.startswith("AWS::SSM::Parameter::Value"):
            return Unknown(f"the parameter {name}, which has no value here")
        if "List" in kind and isinstance(value, Text):
            charge(items=value.count(","))
            return [Text(part.strip(), value.location) for part in value.split(",")]
        return value
