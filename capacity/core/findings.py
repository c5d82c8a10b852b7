"""What a rule answers: a finding, "ruled out" or "not checked"."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum, StrEnum

from capacity.core.changes import Change, Inspection, Proposal
from capacity.core.coverage import ResourceType
from capacity.core.documents import Location
from capacity.core.pools import Tool
from capacity.core.resources import Rate
from capacity.core.setting_changes import SettingChange


class Severity(StrEnum):
    ERROR = "error"
    WARNING = "warning"
    INFO = "info"


class Confidence(StrEnum):
    CONFIRMED = "confirmed"
    LIKELY = "likely"
    POSSIBLE = "possible"


class CausePriority(IntEnum):
    """How strong a claim a finding has to be the root cause of a short pool."""

    NOTHING = 0
    SYMPTOM = 1  # AWS's vague message, taken at its word
    CIRCUMSTANCE = 2  # something that makes the vague message come true
    CONTRADICTION = 3  # settings that cannot work together
    MESSAGE = 4  # a specific message on the latest failures
    STOPPED = 5  # nothing is being launched at all


@dataclass(frozen=True)
class Evidence:
    text: str
    quoted: bool = False  # AWS's or a scheduler's own words
    at: datetime | None = None
    ref: str = ""  # an activity id, or the id of the resource spoken of
    count: int = 1  # how often the quoted words were seen
    location: Location | None = None
    background: bool = False  # context, such as a size, which short output leaves out


@dataclass(frozen=True)
class Check:
    """What came of applying a change to a copy of the snapshot, and diagnosing again."""

    passed: bool
    summary: str


@dataclass(frozen=True)
class Variant:
    """The same change in another tool that may own the pool."""

    tool: Tool
    snippet: str
    language: str
    replaces_nodes: bool = False
    consequences: tuple[str, ...] = ()


@dataclass(frozen=True)
class Fix:
    summary: str
    snippet: str = ""  # to copy; every value in a command is shell-quoted
    language: str = "shell"  # or "yaml", "hcl"
    tool: Tool = Tool.AWS_CLI
    replaces_nodes: bool = False
    # A rule gives a summary and one of these. The pool's launcher then words it.
    change: Change | None = None
    inspection: Inspection | None = None
    hint: str = ""  # ends the summary, after whatever the launcher adds
    alternatives: tuple[Proposal, ...] = ()  # tried in turn, if the change fails its check
    # These come with the wording.
    check: Check | None = None
    consequences: tuple[str, ...] = ()  # what it costs, besides replacing nodes
    other_tools: tuple[Variant, ...] = ()  # where the pool's traces leave its tool in doubt


@dataclass(frozen=True)
class Attribute:
    """One row of a launch beside a reservation."""

    name: str
    wanted: str
    reserved: str
    verdict: str  # "match", "mismatch", "risk" or "unknown"
    change: str = ""  # the smallest change that makes this row match


@dataclass(frozen=True)
class Comparison:
    subject: str
    reservation_id: str
    attributes: tuple[Attribute, ...]

    def row(self, name: str) -> Attribute:
        return next(row for row in self.attributes if row.name == name)

    @property
    def blockers(self) -> list[Attribute]:
        return [row for row in self.attributes if row.verdict == "mismatch"]

    @property
    def verdict(self) -> str:
        seen = {row.verdict for row in self.attributes}
        return next((v for v in ("mismatch", "risk", "unknown") if v in seen), "match")


@dataclass(frozen=True)
class TemplateChange:
    """A launch template version made shortly before the trouble began."""

    template: str
    from_version: int
    to_version: int
    at: datetime
    by: str | None
    differences: tuple[tuple[str, str | None, str | None], ...]  # setting, before, after


@dataclass(frozen=True)
class Untried:
    """A change made since the failures that a finding rests on, and what it said before that."""

    change: SettingChange
    summary: str
    fix: Fix | None  # None: its fix still stands


@dataclass(frozen=True)
class Finding:
    rule: str
    subject: str  # a pool's name, a reservation's id, or another name that stays the same
    severity: Severity
    confidence: Confidence
    summary: str  # one line, with the numbers
    evidence: tuple[Evidence, ...]
    fix: Fix
    usd_per_hour: float | None = None  # None: not known
    rate: Rate | None = None
    reservation_id: str | None = None
    idle_slots: int = 0  # of that reservation, which this finding accounts for
    comparison: Comparison | None = None
    template_change: TemplateChange | None = None
    location: Location | None = None
    since: datetime | None = None  # when the trouble began, where the evidence shows it
    shared_cause: str = ""  # equal for findings with one cause, such as a zone out of capacity
    explains: CausePriority = CausePriority.NOTHING
    not_seen: tuple[str, ...] = ()  # missing data that could overturn it, so it is only possible
    untried: Untried | None = None


@dataclass(frozen=True)
class RuledOut:
    rule: str
    subject: str
    reason: str


@dataclass(frozen=True)
class NotChecked:
    rule: str
    reason: str  # says what would supply the input
    subject: str | None = None  # None: for every subject
    needs: tuple[ResourceType, ...] = ()
    location: Location | None = None
    crashed: bool = False  # the rule raised an exception


RuleResult = Finding | RuledOut | NotChecked

Explains = CausePriority  # the name under which 0.1.0 released it
