"""One HTML file that loads nothing and runs nothing."""

from __future__ import annotations

from html import escape
from importlib.resources import files

from capacity.reports.incident import chart
from capacity.reports.incident.outline import Block, Row, blocks
from capacity.reports.incident.record import Report

_PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
{style}</style>
</head>
<body>
<main>
{body}
<footer>Made by nodegap from stored evidence. All times are UTC.</footer>
</main>
</body>
</html>
"""


def render(report: Report) -> str:
    outline = blocks(report)
    return _PAGE.format(
        title=escape(f"{outline[0].note}: {outline[0].text}"),
        style=files(__package__).joinpath("report.css").read_text(encoding="utf-8"),
        body="\n".join(_block(block, report) for block in outline),
    )


def _block(block: Block, report: Report) -> str:
    text, note = escape(block.text), escape(block.note)
    rows = [tuple(map(escape, row)) for row in block.rows]
    match block.kind:
        case "title":
            return f"<header><p>{note}</p><h1>{text}</h1></header>"
        case "heading":
            return f"<h2>{text}</h2>"
        case "paragraph":
            return f"<p><strong>{note}</strong> {text}</p>" if note else f"<p>{text}</p>"
        case "aside":
            return f'<p class="aside">{text}</p>'
        case "facts" | "figures":
            items = (f"<div><dt>{label}</dt>{_each('dd', rest)}</div>" for label, *rest in rows)
            return f'<dl class="{block.kind}">{"".join(items)}</dl>'
        case "bullets":
            return f"<ul>{_each('li', [item for (item,) in rows])}</ul>"
        case "quote":
            return f'<blockquote><p>{text}</p><p class="aside">{note}</p></blockquote>'
        case "code":
            return f"<pre><code>{text}</code></pre>"
        case "table":
            return _table(rows, block)
        case "chart":
            return f'<figure role="img" aria-label="{text}">{chart.svg(report)}</figure>'


def _each(tag: str, contents: Row | list[str]) -> str:
    return "".join(f"<{tag}>{content}</{tag}>" for content in contents)


def _table(rows: list[Row], block: Block) -> str:
    columns = "".join(f'<col style="width:{width}%">' for width in block.widths)
    head = f"<thead><tr>{_each('th', rows[0])}</tr></thead>"
    body = "".join(
        ('<tr class="marked">' if n in block.marked else "<tr>") + f"{_each('td', row)}</tr>"
        for n, row in enumerate(rows[1:], 1)
    )
    return f'<div class="wide"><table>{columns}{head}<tbody>{body}</tbody></table></div>'
