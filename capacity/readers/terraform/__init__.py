"""Reads Terraform source, and the JSON of `terraform show`."""

from __future__ import annotations

import os
from collections import defaultdict
from pathlib import PurePath
from typing import Any

from capacity.core.documents import Document
from capacity.core.pools import Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.budget import charge, shared_reserve
from capacity.readers.declared.groups import add_groups, within_budget
from capacity.readers.declared.kinds import KINDS
from capacity.readers.declared.launches import Stack, region_name
from capacity.readers.declared.names import add_names
from capacity.readers.declared.values import Resource, Setting, length_of
from capacity.readers.terraform.eks_module import add_module, is_eks_module
from capacity.readers.terraform.eks_module_keys import keys_read_in
from capacity.readers.terraform.modules import Instance, Module, Source
from capacity.readers.terraform.other_modules import add_other_module
from capacity.readers.terraform.shown import Shown, is_shown
from capacity.readers.terraform.syntax import parse
from capacity.readers.terraform.variables import assigned, is_tfvars


def recognises(document: Document) -> bool:
    return document.format == "hcl" or is_tfvars(document) or is_shown(document)


@shared_reserve()
def read(documents: list[Document], snapshot: Snapshot) -> None:
    for document in filter(is_shown, documents):
        with within_budget(snapshot, Tool.TERRAFORM, document.origin, length_of(document)):
            shown = Shown(document, KINDS)
            _add_stacks(snapshot, [(r, shown.region(r)) for r in shown.resources], [])
    sources = _sources([d for d in documents if not is_shown(d) and not is_tfvars(d)])
    tfvars = _by_home(list(filter(is_tfvars, documents)), sources)
    for root in _roots(sources):
        given = tfvars[root.directory]
        length = _length_with_modules(root, sources) + sum(map(length_of, given))
        with within_budget(snapshot, Tool.TERRAFORM, root.directory, length):
            found = list(Module(root, sources, assigned(given)).walk(KINDS))
            resources = [(i.resource, i.region()) for i in found if i.body.kind == "resource"]
            _add_stacks(snapshot, resources, [i for i in found if i.body.kind == "module"])


def _directory(document: Document) -> str:
    return os.path.normpath(PurePath(document.origin).parent)


def _sources(documents: list[Document]) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    code = [(d.origin.endswith("override.tf"), d) for d in documents]
    for overrides, document in sorted(code, key=lambda pair: (pair[0], pair[1].origin)):
        source = sources.setdefault(_directory(document), Source(_directory(document)))
        source.add(parse(document), overrides)
        source.keys_read.update(keys_read_in(document.data))
        source.length += len(document.data)
    return sources


def _by_home(tfvars: list[Document], sources: dict[str, Source]) -> dict[str, list[Document]]:
    homed = defaultdict(list)
    for document in tfvars:
        folder = PurePath(_directory(document))
        homes = (str(path) for path in (folder, *folder.parents) if str(path) in sources)
        homed[next(homes, "")].append(document)
    return homed


def _roots(sources: dict[str, Source]) -> list[Source]:
    """The directories that no other calls."""
    called = {
        source.called(call)
        for source in sources.values()
        for call in source.of_kind("module", 1)
        if source.called(call) != source.directory
    }
    return [source for directory, source in sources.items() if directory not in called]


def _length_with_modules(root: Source, sources: dict[str, Source]) -> int:
    reached, waiting = {root.directory}, [root]
    while waiting:
        source = waiting.pop()
        called = {source.called(call) or "" for call in source.of_kind("module", 1)}
        waiting += [sources[path] for path in called - reached if path in sources]
        reached |= called
    return sum(sources[path].length for path in reached if path in sources)


def _add_stacks(
    snapshot: Snapshot, resources: list[tuple[Resource, Any]], calls: list[Instance]
) -> None:
    by_region: dict[str | None, list[Resource]] = defaultdict(list)
    for resource, region in resources:
        by_region[region_name(Setting(region))].append(resource)
    stacks = {r: Stack(snapshot, Tool.TERRAFORM, r, listed) for r, listed in by_region.items()}
    for stack in stacks.values():
        add_groups(stack)
        add_names(stack)
    for call in calls:
        region = region_name(Setting(call.region()))
        _add_call(stacks.get(region) or Stack(snapshot, Tool.TERRAFORM, region), call)


def _add_call(stack: Stack, call: Instance) -> None:
    if not is_eks_module(call):
        add_other_module(stack, call)
        return
    own_keys = call.module.source.keys_read
    caller = call.module.caller
    while caller:
        own_keys, caller = own_keys | caller.module.source.keys_read, caller.module.caller
    charge(items=len(own_keys))
    add_module(stack, call, frozenset(own_keys))
