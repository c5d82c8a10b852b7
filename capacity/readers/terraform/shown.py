"""The resources in `terraform show -json`, of a plan or of state."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from typing import Any

from capacity.core.documents import Document, KeyPath
from capacity.readers.budget import charge
from capacity.readers.declared.values import Reference, Resource, Setting, Unknown, located
from capacity.readers.nested import dig

_INDEX = re.compile(r'\[(?:"[^"]*"|\d+)\]')
_MODULE_GROUP = re.compile(r"module\.(eks|self)_managed_node_group\[")
_AFTER_APPLY = Unknown("a value that is known only after apply")


def is_shown(document: Document) -> bool:
    data = document.data
    return (
        isinstance(data, dict)
        and "format_version" in data
        and any(isinstance(data.get(key), dict) for key in ("planned_values", "values"))
    )


def _records(value: Any, key: str) -> Iterator[tuple[int, dict[str, Any]]]:
    listed = dig(value, key)
    for number, item in enumerate(listed if isinstance(listed, list) else ()):
        if isinstance(item, dict):
            yield number, item


class Shown:
    def __init__(self, document: Document, kinds: frozenset[str]) -> None:
        self._document, self._kinds, data = document, kinds, document.data
        self._unknown = {
            str(change.get("address")): dig(change, "change", "after_unknown")
            for _, change in _records(data, "resource_changes")
        }
        self._written = dict(self._expressions(dig(data, "configuration", "root_module"), ""))
        self.resources: list[Resource] = []
        key = "planned_values" if "planned_values" in data else "values"
        self._add(dig(data, key, "root_module"), (key, "root_module"))

    def region(self, resource: Resource) -> Any:
        settings, data = resource.settings, self._document.data
        if arn := re.match(r"arn:[\w-]+:[\w-]+:([\w-]+):", settings.get("arn").text or ""):
            return arn[1]
        providers = dig(data, "configuration", "provider_config")
        several = any(key.startswith("aws.") for key in Setting(providers).entries())
        written = None if several else dig(providers, "aws", "expressions", "region")
        name = Setting(dig(written, "references")).items()[:1]
        variable = name and dig(
            data, "variables", (name[0].text or "").removeprefix("var."), "value"
        )
        return settings.get("region").text or dig(written, "constant_value") or variable

    def _expressions(self, module: Any, prefix: str) -> Iterator[tuple[str, Any]]:
        for _, record in _records(module, "resources"):
            yield f"{prefix}{record.get('address')}", record.get("expressions")
        for name, call in Setting(dig(module, "module_calls")).entries().items():
            yield from self._expressions(dig(call.value, "module"), f"{prefix}module.{name}.")

    def _add(self, module: Any, path: KeyPath) -> None:
        for number, record in _records(module, "resources"):
            if record.get("mode") != "data" and str(record.get("type")) in self._kinds:
                here = (*path, "resources", number)
                address = str(record.get("address") or f"{record['type']}.{record.get('name')}")
                values = partial(self._values, address, record, (*here, "values"))
                self.resources.append(
                    Resource(record["type"], address, self._document.locate(*here), values)
                )
        for number, child in _records(module, "child_modules"):
            self._add(child, (*path, "child_modules", number))

    def _values(self, address: str, record: dict[str, Any], path: KeyPath) -> Any:
        values = located(self._document, record.get("values") or {}, path)
        if not isinstance(values, dict):
            return Unknown("values of an unexpected shape")
        module = address.rpartition(f"{record['type']}.")[0]
        written, unknown = self._written.get(_INDEX.sub("", address)), self._unknown.get(address)
        if isinstance(written, dict) and isinstance(unknown, dict):
            # AWS will fill in what the source leaves out, with its defaults.
            unknown = {k: v for k, v in unknown.items() if v is not True or k in written}
        if record["type"] == "aws_placement_group" and _MODULE_GROUP.search(module):
            values["added_by"] = "the Terraform EKS module adds a placement group"
        return self._marked(values, unknown, written, module, "")

    def _marked(self, value: Any, unknown: Any, written: Any, module: str, key: str) -> Any:
        """Put back what a plan leaves out, as a reference where its source shows one."""
        if unknown is True:
            return self._reference(written, module, key)
        if isinstance(value, dict) and isinstance(unknown, dict):
            for name, inner in unknown.items():
                child, path = value.get(name), f"{key}.{name}"
                value[name] = self._marked(child, inner, dig(written, name), module, path)
        elif isinstance(value, list) and isinstance(unknown, list):
            for n, inner in enumerate(unknown[: len(value)]):
                its = written[n] if isinstance(written, list) and n < len(written) else None
                value[n] = self._marked(value[n], inner, its, module, key)
        return value

    def _reference(self, written: Any, module: str, key: str) -> Unknown:
        names = {f"{module}{item.text}" for item in Setting(dig(written, "references")).items()}
        charge(items=len(self.resources))
        found = [resource for resource in self.resources if resource.address in names]
        if _MODULE_GROUP.search(module) and re.search(r"launch_template(_\w+)?\.(\w+_)?id$", key):
            # A plan omits the source of dynamic blocks, but the module makes only one template.
            own = f"{module}aws_launch_template."
            found = [resource for resource in self.resources if resource.address.startswith(own)]
        return Reference(_AFTER_APPLY.why, resource=found[0]) if len(found) == 1 else _AFTER_APPLY
