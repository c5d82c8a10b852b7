"""Markdown, for a wiki or a ticket. The table of periods stands in for the chart."""

from __future__ import annotations

from capacity.reports.diagnosis import markdown
from capacity.reports.incident.outline import Block, blocks
from capacity.reports.incident.record import Report


def render(report: Report) -> str:
    return "\n\n".join(filter(None, map(_block, blocks(report)))) + "\n"


def _block(block: Block) -> str:
    text, note = markdown.text(block.text), markdown.text(block.note)
    match block.kind:
        case "title":
            return f"# {note}: {text}"
        case "heading":
            return f"## {text}"
        case "paragraph":
            return f"**{note}** {text}" if note else text
        case "aside":
            return f"*{text}*"
        case "facts" | "figures":
            return "\n".join(_labelled(*map(markdown.text, row)) for row in block.rows)
        case "bullets":
            return markdown.bullets(item for (item,) in block.rows)
        case "quote":
            return f"> {text}\n>\n> *{note}*"
        case "code":
            return markdown.code(block.text, block.note)
        case "table":
            return markdown.table(block.rows[0], block.rows[1:])
        case "chart":
            return ""


def _labelled(label: str, value: str, remark: str = "") -> str:
    return f"- **{label}:** {value}" + (f" ({remark})" if remark else "")
