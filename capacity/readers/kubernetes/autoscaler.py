"""cluster-autoscaler's flags: in a Deployment, in Helm values and on a Helm command line."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from typing import Any

from capacity.core.documents import Document, KeyPath, Location
from capacity.core.kubernetes.autoscaler import Autoscaler, scaling_flags
from capacity.core.snapshot import UnknownOption
from capacity.readers.kubernetes.fields import holds, records
from capacity.readers.kubernetes.objects import Object
from capacity.readers.nested import dig

NAME = "cluster-autoscaler"

_CRASH = 'cluster-autoscaler exits at start with "unknown flag", and no node group scales.'
_FLAG = re.compile(r"(?:^|\s)--([A-Za-z][\w-]*)(?=[=\s]|$)")
_RELEASE = re.compile(r"(?:^|:)v?1\.(\d+)\.\d+")
_SET_FLAG = re.compile(r"""extraArgs\.([A-Za-z][\w-]*)(?=["'=])""")
_SET_TAG = re.compile(r"""image\.tag["']?=["']?(\S+)""")
_NEW_COMMAND = re.compile(r"\bhelm\s|^(resource|module)\s")
_CHART_KEYS = ("autoDiscovery", "autoscalingGroups", "awsRegion")
_DEEPEST = 5


@dataclass(frozen=True)
class Flag:
    name: str
    location: Location | None
    release: int | None = None  # the minor version, where the image's tag gives it


def in_workload(source: Object) -> list[Flag] | None:
    """None if it does not run cluster-autoscaler."""
    path = ("spec",) if source.kind == "Pod" else ("spec", "template", "spec")
    found = None
    for index, container in enumerate(records(source.get(*path, "containers"))):
        image = str(container.get("image") or "")
        words = [
            (str(word), (*path, "containers", index, key, position))
            for key in ("command", "args")
            if isinstance(container.get(key), list)
            for position, word in enumerate(container[key])
        ]
        program = words[0][0] if words else ""
        if NAME in (re.split("[:@]", image.rpartition("/")[2])[0], program.rpartition("/")[2]):
            found = [
                Flag(name.replace("_", "-"), source.locate(*where), _release(image))
                for word, where in words
                for name in _FLAG.findall(word.rpartition(f"{NAME} ")[2])
            ]
    return found


def described(source: Object) -> Autoscaler:
    """`source` is a Deployment or a pod that runs cluster-autoscaler."""
    path = ("spec",) if source.kind == "Pod" else ("spec", "template", "spec")
    words = [
        word
        for container in records(source.get(*path, "containers"))
        for key in ("command", "args")
        if isinstance(container.get(key), list)
        for word in container[key]
    ]
    running = None
    if source.kind == "Pod" and source.get("status", "phase"):
        ready = source.condition("Ready")
        running = holds(ready) if ready else source.get("status", "phase") == "Running"
    elif source.kind != "Pod" and (source.get("status") or source.get("spec", "replicas") == 0):
        counts = ("readyReplicas", "availableReplicas")
        running = any(source.get("status", count) for count in counts)
    name = f"{source.kind.lower()}/{source.name}"
    return Autoscaler(name, source.namespace, source.cluster, scaling_flags(words), running)


def in_values(document: Document) -> list[Flag]:
    return list(_in_values(document, document.data, (), NAME in document.origin))


def in_commands(document: Document) -> list[Flag]:
    """`--set extraArgs.…` in a script, a build step, a guide or a Terraform helm_release."""
    lines = document.data.splitlines() if isinstance(document.data, str) else document.source_lines
    if document.format == "json" or not any("extraArgs." in line for line in lines):
        return []
    found = []
    for command in _commands([(n, line) for n, line in enumerate(lines, 1)]):
        whole = " ".join(line for _, line in command)
        tag = _SET_TAG.search(whole)
        if NAME in whole.replace("_", "-"):
            found += [
                Flag(
                    _of_key(key),
                    Location(document.origin, n, line.rstrip()[:200]),
                    tag and _release(tag[1]),
                )
                for n, line in command
                for key in _SET_FLAG.findall(line)
            ]
    return found


def unknown(flag: Flag) -> UnknownOption | None:
    oldest, newest = _table()["releases"]
    release = flag.release if flag.release and oldest <= flag.release <= newest else None
    known = _known(release)
    if flag.name in known:
        return None
    beyond_table = flag.release is not None and release is None
    nearest = get_close_matches(flag.name, known, n=1, cutoff=0.9 if beyond_table else 0.7)
    if beyond_table and not nearest:
        return None
    consequence = _CRASH
    if span := _table()["flags"].get(flag.name):
        consequence = (
            f"Releases 1.{span[0]} to 1.{span[1]} have this flag, and 1.{release} does not. "
            f"{_CRASH}"
        )
    suggestion = f"--{nearest[0]}" if nearest else None
    return UnknownOption(NAME, NAME, f"--{flag.name}", suggestion, consequence, flag.location)


def _in_values(document: Document, values: Any, path: KeyPath, named: bool) -> Iterator[Flag]:
    """The values may be nested: under an umbrella chart's key, or in a Flux or Argo CD object."""
    if not isinstance(values, dict) or len(path) > _DEEPEST:
        return
    charts = (dig(values, "chart"), dig(values, "chart", "spec", "chart"))
    named = named or NAME in charts or str(dig(values, "image", "repository")).endswith(f"/{NAME}")
    extra = values.get("extraArgs")
    if isinstance(extra, dict) and (named or _looks_like_the_chart(values, extra)):
        release = _release(str(dig(values, "image", "tag")))
        for key in extra:
            if re.fullmatch(r"[\w-]+", str(key)):
                yield Flag(_of_key(str(key)), document.locate(*path, "extraArgs", key), release)
    for key, inner in values.items():
        ours = str(key).lower().replace("-", "").replace("_", "").endswith("clusterautoscaler")
        wrapper = key in ("spec", "values", "source", "helm", "valuesObject")
        yield from _in_values(document, inner, (*path, key), ours or (named and wrapper))


def _looks_like_the_chart(values: dict[str, Any], extra: dict[str, Any]) -> bool:
    """Many charts have `extraArgs`. Only this one has these keys, or flags like these."""
    telling = [
        flag
        for flag in _table()["flags"]
        if flag.startswith(("scale-down-", "skip-nodes-", "balance-", "startup-taint", "expander"))
    ]
    return any(key in values for key in _CHART_KEYS) or any(
        get_close_matches(_of_key(str(key))[:80], telling, n=1, cutoff=0.9) for key in extra
    )


def _commands(lines: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
    command: list[tuple[int, str]] = []
    for number, line in lines:
        if line.lstrip().startswith("#"):
            continue
        if _NEW_COMMAND.search(line):
            yield command
            command = []
        command.append((number, line))
    yield command


def _of_key(key: str) -> str:
    """The chart cuts a key at its first underscore, so that a flag can be repeated."""
    return key.partition("_")[0]


def _release(image: str) -> int | None:
    match = _RELEASE.search(image)
    return int(match[1][:4]) if match else None


def _known(release: int | None) -> list[str]:
    own = [
        flag
        for flag, (first, last) in _table()["flags"].items()
        if release is None or first <= release <= last
    ]
    return [*own, *_table()["from_libraries"]]


@cache
def _table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(files(__package__).joinpath("flags.json").read_bytes())
    return table
