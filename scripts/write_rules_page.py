"""Write docs/rules.md from the rules themselves: `make docs`. A test keeps the two in step."""

from __future__ import annotations

from pathlib import Path
from textwrap import fill

from capacity.core.rule import Rule
from capacity.rules import RULES

PAGE = Path(__file__).resolve().parent.parent / "docs/rules.md"
MARKER = "<!-- `make docs` writes the rest of this page from capacity/rules. -->\n"
# By the package or module of capacity.rules that declares the rule.
HEADINGS = {
    "placement": "Placement groups",
    "reservations": "Capacity reservations",
    "capacity": "Capacity and quotas",
    "launch": "Launch settings and scaling",
    "type_choice": "Choice of instance type and subnet",
    "kubernetes": "Kubernetes",
    "karpenter": "Karpenter",
    "ray": "Ray",
    "managed": "HyperPod, Batch, PCS and fleets",
    "slurm": "ParallelCluster",
}
OTHER = "Other rules"


def heading(rule: Rule) -> str:
    function = rule.check_pool or rule.check or rule.conclude
    return HEADINGS.get(function.__module__.split(".")[2], OTHER)


def section(title: str) -> str:
    rules = [rule for rule in RULES if heading(rule) == title]
    return f"\n## {title}\n" + "".join(map(entry, rules)) if rules else ""


def index() -> str:
    rows = (f"| [`{r.id}`](#{r.id}) | {r.title} | {heading(r)} |\n" for r in RULES)
    return "\n| Rule, highest priority first | Finds | Subject |\n|---|---|---|\n" + "".join(rows)


def entry(rule: Rule) -> str:
    paragraphs = (
        f"### `{rule.id}`",
        fill(f"**{rule.title}.** {rule.meaning}", 100, break_on_hyphens=False),
        "\n".join(
            fill(f"- {label}: {text}", 100, subsequent_indent="  ", break_on_hyphens=False)
            for label, text in (("Evidence", rule.evidence), ("Fix", rule.fix))
        ),
    )
    return "\n" + "\n\n".join(paragraphs) + "\n"


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + index() + "".join(map(section, [*HEADINGS.values(), OTHER]))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
