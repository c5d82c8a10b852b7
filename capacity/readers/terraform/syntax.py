"""Terraform source as blocks and attributes, whose expressions stay python-hcl2's parse trees."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from capacity.core.documents import Document, InputError, Location
from capacity.readers.budget import charge

Tree = Any  # lark's, which is imported only when there is Terraform to parse


@dataclass(frozen=True)
class Attribute:
    expression: Tree
    document: Document
    location: Location


@dataclass
class Body:
    kind: str
    labels: list[str]
    location: Location
    attributes: dict[str, Attribute] = field(default_factory=dict)
    blocks: list[Body] = field(default_factory=list)

    def of_kind(self, kind: str) -> list[Body]:
        return [block for block in self.blocks if block.kind == kind]


def subtrees(tree: Tree) -> list[Tree]:
    charge(items=len(tree.children) // 2)
    return [c for c in tree.children if getattr(c, "data", "") not in ("", "new_line_or_comment")]


def tokens(tree: Tree) -> list[str]:
    return [child.strip() for child in tree.children if isinstance(child, str)]


def word(tree: Tree) -> str:
    """The text of an identifier or a label."""
    parts = list(tree.scan_values(lambda token: isinstance(token, str)))
    charge(items=len(parts), characters=sum(map(len, parts)))
    return "".join(parts).strip('"')


def bare(tree: Tree) -> Tree:
    """An expression without the term that wraps it."""
    return tree.children[0] if tree.data == "expr_term" and len(tree.children) == 1 else tree


def parse(document: Document) -> Body:
    import hcl2

    try:
        tree = hcl2.parses_to_tree(document.data)
    except Exception as error:  # lark's errors, which python-hcl2 does not export
        line = min(max(getattr(error, "line", 0) or 0, 0), len(document.source_lines))
        found = str(getattr(error, "token", "") or getattr(error, "char", "")).strip()[:30]
        cause = f"Terraform syntax error: unexpected {repr(found) if found else 'end'}"
        raise InputError(document.origin, cause, line or len(document.source_lines)) from error
    try:
        return _filled(Body("file", [], Location(document.origin)), tree.children[0], document)
    except RecursionError:
        raise InputError(document.origin, "the file's blocks are nested too deeply") from None


def _filled(body: Body, tree: Tree, document: Document) -> Body:
    for child in subtrees(tree):
        *names, last = subtrees(child)
        kind, *labels = map(word, names)
        location = document.at_line(child.meta.line)
        if child.data == "attribute":
            body.attributes[kind] = Attribute(last, document, location)
        else:
            body.blocks.append(_filled(Body(kind, labels, location), last, document))
    return body
