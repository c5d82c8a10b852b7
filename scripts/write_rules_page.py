"""Write docs/rules.md from the rules themselves: `make docs`. A test keeps the two in step."""

from __future__ import annotations

from pathlib import Path
from textwrap import fill

from capacity.core.rule import Rule
from capacity.rules import RULES

PAGE = Path(__file__).resolve().parent.parent / "docs/rules.md"
MARKER = "<!-- `make docs` writes the rest of this page from capacity/rules. -->\n"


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
    return introduction + MARKER + "".join(map(entry, RULES))


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
