"""What a launcher is asked to word, and what it answers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any

import yaml

from capacity.core.changes import PoolChange
from capacity.core.pools import LaunchSpec, Pool, Tool
from capacity.core.snapshot import Snapshot

PLAIN_WORD = re.compile(r"[\w./:@-]*", re.ASCII)


@dataclass(frozen=True)
class Edit:
    """One change to one pool, to be written for one tool."""

    snapshot: Snapshot
    pool: Pool
    change: PoolChange
    tool: Tool

    @property
    def launch(self) -> LaunchSpec:
        """The launch whose settings the change is about."""
        return self.pool.launch_of(self.change.of_type)

    def only(self, *settings: str) -> bool:
        """Whether these cover the change. A snippet that makes half of a change does harm."""
        return self.change.settings <= {*settings}


@dataclass(frozen=True)
class Wording:
    snippet: str = ""  # empty where the tool cannot make the change
    language: str = "shell"  # or "yaml", "hcl"
    tool: Tool | None = None  # where the snippet is for another tool than the one asked for
    note: str = ""  # sentences to follow the rule's advice
    replaces_nodes: bool = False
    consequences: tuple[str, ...] = ()  # whatever else it costs, a sentence each
    # The change as the tool really makes it, where that differs. The what-if checks this one.
    made: PoolChange | None = None


def yaml_snippet(data: Any, *comments: str) -> str:
    """Values stay text, whatever they hold."""
    lines = [f"# {' '.join(comment.split())}" for comment in comments]
    body = yaml.safe_dump(data, sort_keys=False, width=1000).rstrip() if data else ""
    return "\n".join(filter(None, [*lines, body]))


def in_order(*commands: str) -> str:
    """Each command runs only if the one before succeeded."""
    return " &&\n".join(commands)
