"""One instance of a Terraform module: its variables, locals, resources and the modules it calls."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from capacity.readers.budget import OverBudget, charge
from capacity.readers.declared.names import ACCOUNT, REGION
from capacity.readers.declared.values import (
    TOO_LARGE,
    Block,
    Reference,
    Resource,
    Setting,
    Unknown,
    charge_entries,
)
from capacity.readers.terraform.expressions import Evaluator, Lazy, pairs
from capacity.readers.terraform.functions import Failure
from capacity.readers.terraform.syntax import Attribute, Body, word
from capacity.readers.terraform.variables import conform

MAX_DEPTH = 8
_STEPS_PER_INSTANCE = 20
Names = dict[str, Any]


@dataclass
class Source:
    """The blocks of one directory, by kind and labels."""

    directory: str
    blocks: dict[tuple[str, ...], Body] = field(default_factory=dict)
    locals: dict[str, Attribute] = field(default_factory=dict)
    keys_read: set[str] = field(default_factory=set)  # attributes that its code looks up
    length: int = 0  # of its files, in characters

    def add(self, file: Body, overrides: bool) -> None:
        for block in file.blocks:
            key = (block.kind, *block.labels)
            if block.kind == "provider" and "alias" in block.attributes:
                key += (word(block.attributes["alias"].expression),)
            if block.kind == "locals":
                self.locals |= block.attributes
            elif overrides and (base := self.blocks.get(key)):
                base.attributes |= block.attributes
                base.blocks = [b for b in base.blocks if not block.of_kind(b.kind)] + block.blocks
            else:
                self.blocks[key] = block

    def of_kind(self, kind: str, labels: int) -> list[Body]:
        charge(items=len(self.blocks))
        return [b for b in self.blocks.values() if b.kind == kind and len(b.labels) == labels]

    def called(self, call: Body) -> str | None:
        """The directory of a local module."""
        path = source_of(call)
        return os.path.normpath(f"{self.directory}/{path}") if path.startswith(".") else None


def source_of(call: Body) -> str:
    return word(call.attributes["source"].expression) if "source" in call.attributes else ""


@dataclass
class Instance:
    """One of the resources or module calls that a block with count or for_each makes."""

    module: Module
    body: Body
    key: Any
    names: Names
    doubt: Unknown | None = None  # set when we cannot tell whether it exists

    def __post_init__(self) -> None:
        charge(len(self.body.attributes), characters=len(self.module.prefix) + len(str(self.key)))
        index = "" if self.key is None else f"[{self.key!r}]".replace("'", '"')
        kind = "module." if self.body.kind == "module" else ""
        self.address = f"{self.module.prefix}{kind}{'.'.join(self.body.labels)}{index}"
        charge(characters=len(self.address))
        self.resource = Resource(
            self.body.labels[0],
            self.address,
            self.body.location,
            lambda: self.doubt or self.module.block(self.body, self.names),
        )
        self.child = self._child()

    def _child(self) -> Module | None:
        parent = self.module
        if self.body.kind != "module" or self.doubt or parent.depth >= MAX_DEPTH:
            return None
        source = parent.sources.get(parent.source.called(self.body) or "")
        if source is None:
            return None
        inputs = {name: partial(self.argument, name) for name in self.body.attributes}
        return Module(source, parent.sources, inputs, self)

    def argument(self, name: str) -> Any:
        return self.module.evaluate(self.body.attributes.get(name), self.names)

    def attribute(self, name: str) -> Any:
        if self.child:
            output = self.child.source.blocks.get(("output", name))
            if output and "value" in output.attributes:
                return self.child.once(f"output.{name}", output.attributes["value"])
        elif self.body.kind == "resource":
            written = self.argument(name)
            if written is None or (name == "name" and isinstance(written, Unknown)):
                return Reference(f"{self.address}.{name}", resource=self.resource)
            return written
        elif name == "cluster_name" and "terraform-aws-modules/eks" in source_of(self.body):
            return self.argument("cluster_name") or self.argument("name") or Unknown(self.address)
        return Unknown(f"{self.address}.{name}")

    def region(self) -> Any:
        if self.body.kind == "resource" and (own := self.argument("region")):
            return own
        if "providers" in self.body.attributes:
            return Unknown("the providers that it is given")
        provider = self.body.attributes.get("provider")
        return self.module.region(*(word(provider.expression).split(".")[1:] if provider else ()))


@dataclass
class Module:
    source: Source
    sources: dict[str, Source]
    inputs: dict[str, Any]  # a caller's are functions, called when the value is needed
    caller: Instance | None = None
    _known: dict[str, Any] = field(default_factory=dict)

    @property
    def prefix(self) -> str:
        return f"{self.caller.address}." if self.caller else ""

    @property
    def depth(self) -> int:
        return self.caller.module.depth + 1 if self.caller else 0

    def region(self, *alias: str) -> Any:
        if provider := self.source.blocks.get(("provider", "aws", *alias)):
            return self.once(f"provider{alias}", provider.attributes.get("region"))
        return self.caller.region() if self.caller and not alias else None

    def evaluate(self, attribute: Attribute | None, names: Names) -> Any:
        if attribute is None:
            return None
        try:
            return self._evaluator(attribute, names).value(attribute.expression)
        except Failure as failure:
            return Unknown(str(failure))
        except OverBudget:
            return TOO_LARGE
        except RecursionError:
            return Unknown("values that refer to each other")

    def _evaluator(self, attribute: Attribute, names: Names) -> Evaluator:
        return Evaluator(self._resolve, names, attribute.document)

    def once(self, name: str, attribute: Attribute | None) -> Any:
        return self._cached(name, partial(self.evaluate, attribute, {}))

    def _cached(self, name: str, work: Callable[[], Any]) -> Any:
        if name not in self._known:
            self._known[name] = Unknown(f"{name}, which refers to itself")
            try:
                self._known[name] = work()
            except OverBudget:
                self._known[name] = TOO_LARGE
        return self._known[name]

    def _resolve(self, name: str) -> Any:
        roots: dict[str, Callable[[str], Any]] = {
            "var": lambda key: self._cached(f"var.{key}", partial(self._variable, key)),
            "local": self._local,
            "data": lambda kind: Lazy(kind, attribute=partial(self._data, kind)),
            "module": partial(self._declared, "module"),
        }
        return Lazy(name, attribute=roots.get(name, partial(self._declared, "resource", name)))

    def _local(self, name: str) -> Any:
        attribute = self.source.locals.get(name)
        return self.once(f"local.{name}", attribute) if attribute else Unknown(f"local.{name}")

    def _variable(self, name: str) -> Any:
        declared = self.source.blocks.get(("variable", name))
        written = declared.attributes if declared else {}
        value = self.inputs.get(name)
        value = value() if callable(value) else value
        refuses_null = self.evaluate(written.get("nullable"), {}) is False
        if name not in self.inputs or (value is None and refuses_null):
            if "default" not in written:
                return Unknown(f"var.{name}, which has no value")
            value = self.evaluate(written["default"], {})
        if kind := written.get("type"):
            return conform(value, kind.expression, self._evaluator(kind, {}).value)
        return value

    def _data(self, kind: str, name: str) -> Any:
        def attribute(key: str) -> Any:
            if kind == "aws_region" and key in ("name", "region", "id"):
                return Setting(self.region()).text or REGION
            if (kind, key) == ("aws_caller_identity", "account_id"):
                return ACCOUNT
            return Unknown(f"data.{kind}.{name}.{key}")

        return Lazy(f"data.{kind}.{name}", attribute=attribute)

    def _declared(self, *key: str) -> Any:
        body, address = self.source.blocks.get(key), ".".join(key).removeprefix("resource.")
        instances = self.instances(body) if body else []
        charge(len(instances))
        if body is None or any(instance.doubt for instance in instances):
            return Unknown(address)
        objects = {i.key: Lazy(i.address, attribute=i.attribute) for i in instances}
        if "count" in body.attributes:
            return list(objects.values())
        return objects if "for_each" in body.attributes else objects[None]

    def instances(self, body: Body) -> list[Instance]:
        found = self._cached(f"{body.kind}.{'.'.join(body.labels)}", partial(self._expand, body))
        return [Instance(self, body, None, {}, found)] if isinstance(found, Unknown) else found

    def _expand(self, body: Body) -> list[Instance] | Unknown:
        rounds: list[tuple[Any, Names]] = [(None, {})]
        if "count" in body.attributes:
            count = Setting(self.evaluate(body.attributes["count"], {}))
            if (number := count.number()) is None:
                return Unknown(count.value.why if count.unknown else "its count")
            charge(number)
            rounds = [(n, {"count": {"index": n}}) for n in range(number)]
        elif "for_each" in body.attributes:
            walked = pairs(self.evaluate(body.attributes["for_each"], {}))
            if isinstance(walked, Unknown):
                return walked
            rounds = [(str(k), {"each": {"key": k, "value": v}}) for k, v in walked]
        charge(_STEPS_PER_INSTANCE * len(rounds))
        return [Instance(self, body, key, names) for key, names in rounds]

    def block(self, body: Body, names: Names) -> Block:
        """A block's settings. Nested blocks become lists, as in `terraform show -json`."""
        charge(3 + len(body.attributes) + len(body.blocks), items=len(names))
        block = Block()
        for name, attribute in body.attributes.items():
            block[name], block.locations[name] = self.evaluate(attribute, names), attribute.location
        for nested in body.blocks:
            dynamic = nested.kind == "dynamic" and nested.labels
            name = nested.labels[0] if dynamic else nested.kind
            made = self._dynamic(nested, names) if dynamic else [self.block(nested, names)]
            earlier = block.get(name)
            charge_entries(earlier)
            block[name] = [*earlier, *made] if isinstance(earlier, list) else made
            block.locations.setdefault(name, nested.location)
        return block

    def _dynamic(self, body: Body, names: Names) -> list[Any]:
        walked = pairs(self.evaluate(body.attributes.get("for_each"), names))
        if isinstance(walked, Unknown):
            return [walked]
        charge(items=len(walked) * (1 + len(body.blocks)))
        iterator = body.attributes.get("iterator")
        name = word(iterator.expression) if iterator else body.labels[0]
        return [
            self.block(content, names | {name: {"key": key, "value": value}})
            for key, value in walked
            for content in body.of_kind("content")
        ]

    def walk(self, kinds: frozenset[str]) -> Iterator[Instance]:
        """Resources of these kinds, here and in local modules, and calls of any other module."""
        for body in self.source.of_kind("resource", 2):
            if body.labels[0] in kinds:
                yield from self.instances(body)
        for body in self.source.of_kind("module", 1):
            for call in self.instances(body):
                yield from call.child.walk(kinds) if call.child else [call]
