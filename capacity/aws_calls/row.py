"""What a row of the table of AWS calls can say."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from enum import Enum, auto
from typing import Any

from capacity.core.coverage import ResourceType

Record = dict[str, Any]
NOT_IN_USE = timedelta(minutes=15)  # between looks at a service in which the account has nothing


@dataclass(frozen=True)
class Service:
    name: str  # botocore's, and the AWS CLI's
    per_second: float  # our own cap, since the user's autoscaler shares AWS's limits
    burst: int
    read_seconds: int = 30
    token: str = "NextToken"
    strict: bool = False  # no one second may hold more than `burst` calls

    @property
    def iam_prefix(self) -> str:
        return self.name.replace("-", "")


class Form(Enum):
    """Where the records are in a response."""

    LIST = auto()  # a list under the key
    ONE = auto()  # one record under the key
    WHOLE = auto()  # the response is the record, and the key is a list that only it has


class Reach(Enum):
    """What a record shows about the account and region that it was read in."""

    OWN = auto()
    SHAREABLE = auto()  # another account may own it
    EVERYWHERE = auto()  # it is the same in every account and region


@dataclass(frozen=True)
class ForEach:
    """Makes a call once for each record of an earlier row."""

    parent: Call
    arguments: Mapping[str, str]  # this call's argument -> the field of the parent's record
    when: Callable[[Record], bool] = lambda _: True
    order: Callable[[Record], Any] = lambda _: 0
    first: tuple[int, tuple[str, ...]] | None = None  # only so many of those equal in these fields
    batch: int = 0  # if set, the one argument takes a list of up to this many values
    most: int = 100  # calls a poll; the rest follow in later polls


@dataclass(frozen=True, eq=False)
class Call:
    service: Service
    operation: str
    key: str  # the top-level key of the response
    kind: ResourceType
    arguments: Record = field(default_factory=dict)  # of the poll and of the `aws` command
    poll_arguments: Record = field(default_factory=dict)  # of the poll only: the largest page
    form: Form = Form.LIST

    # Polling.
    custom: bool = False  # code in capacity/collect/aws decides when to call; otherwise the row
    for_each: ForEach | None = None
    every: timedelta = timedelta()  # how long a response is reused
    while_empty: timedelta = timedelta()  # the same for an empty one, of a service not in use
    fields: tuple[str, ...] = ()  # the only dotted paths of a record to keep; all, if none
    since: tuple[str, timedelta] | None = None  # an argument that takes the time so long ago
    most_pages: int = 0  # if set, later pages are not needed
    by_name: bool = False  # "not found" means no records: the thing was deleted since it was listed
    stop_early: float = 0  # the share of the poll's time to leave for calls that wait on this one

    # Saved output. A row without `identity` only leads to other calls, and gives no document.
    identity: tuple[str, ...] = ()  # the fields that identify a record
    marks: tuple[str, ...] = ()  # the fields that a record is known by after `--query` or `jq`
    common_key: bool = False  # other formats use the key too, so records must have the marks
    arn: str = ""  # the field whose ARN names the account and region
    reach: Reach = Reach.OWN
    usual: bool = False  # its command is offered for any dump that lacks it, needed or not

    @property
    def action(self) -> str:
        return f"{self.service.iam_prefix}:{self.operation}"

    def command(self, **arguments: Any) -> list[str]:
        """The words after `aws`. Values are flags, scalars or lists of scalars."""
        words = [self.service.name, _hyphenated(self.operation)]
        for name, value in (self.arguments | arguments).items():
            values = [] if value is True else value if isinstance(value, list) else [value]
            words += [f"--{_hyphenated(name)}", *map(str, values)]
        return words


def under(parent: str, *paths: str) -> tuple[str, ...]:
    return tuple(f"{parent}.{path}" for path in paths)


def _hyphenated(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "-", name).lower()
