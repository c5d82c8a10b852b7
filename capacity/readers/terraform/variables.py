"""Input variables: their types, and the tfvars files that set them."""

from __future__ import annotations

import re
from collections.abc import Callable
from pathlib import PurePath
from typing import Any

from capacity.core.documents import Document
from capacity.readers.budget import charge
from capacity.readers.declared.values import Block, Unknown, as_text, first_unknown, located
from capacity.readers.terraform.expressions import Evaluator
from capacity.readers.terraform.functions import Failure, call, to_set
from capacity.readers.terraform.syntax import Tree, bare, parse, subtrees, word

_SAMPLE = re.compile(r"example|sample|template", re.IGNORECASE)


def is_tfvars(document: Document) -> bool:
    return document.origin.endswith((".tfvars", ".tfvars.json"))


def assigned(documents: list[Document]) -> dict[str, Any]:
    """What a root module's tfvars files set, in Terraform's order of precedence.

    A file that needs -var-file comes last. Of several, we cannot tell which is meant.
    """
    values: dict[str, Any] = {}
    named = []
    for document in sorted(documents, key=lambda d: (".auto." in _name(d), _name(d))):
        name = _name(document).removesuffix(".json")
        if name == "terraform.tfvars" or name.endswith(".auto.tfvars"):
            values |= _values(document)
        elif not _SAMPLE.search(name):
            named.append(_values(document))
    for key in {key for choice in named for key in choice}:
        doubt = Unknown(f"var.{key}, which differs between tfvars files: pass only one of them")
        first, *others = (choice.get(key, values.get(key, doubt)) for choice in named)
        agreed = not others or (not first_unknown(first) and all(x == first for x in others))
        values[key] = first if agreed else doubt
    return values


def _name(document: Document) -> str:
    return PurePath(document.origin).name


def _values(document: Document) -> dict[str, Any]:
    if document.format != "hcl":
        return dict(located(document, document.data)) if isinstance(document.data, dict) else {}
    evaluator, values = Evaluator(Unknown, {}, document), {}
    for name, attribute in parse(document).attributes.items():
        try:
            values[name] = evaluator.value(attribute.expression)
        except (Failure, RecursionError):
            values[name] = Unknown(f"var.{name}")
    return values


def conform(value: Any, kind: Tree, evaluate: Callable[[Tree], Any]) -> Any:
    """Convert a value to its variable's type, which fills in `optional` attributes."""
    charge(1)
    kind = bare(kind)
    if value is None or isinstance(value, Unknown):
        return value
    if kind.data == "identifier":
        convert = {"string": "tostring", "number": "tonumber", "bool": "tobool"}.get(word(kind))
        keeps_line = word(kind) == "string" and isinstance(value, str)
        return call(convert, [value]) if convert and as_text(value) and not keeps_line else value
    name, arguments = _constructor(kind)
    if name in ("list", "set") and isinstance(value, list):
        items = [conform(item, arguments[0], evaluate) for item in value]
        return to_set(items) if name == "set" else items
    if name not in ("map", "object") or not isinstance(value, dict):
        return value
    block = Block.merged(value)
    if name == "map":
        block.update({key: conform(item, arguments[0], evaluate) for key, item in value.items()})
    elif bare(arguments[0]).data == "object":
        block.clear()  # Terraform drops the attributes that the type lacks
        for key, field in map(subtrees, subtrees(bare(arguments[0]))):
            block[word(key)] = _field(value.get(word(key)), field, evaluate)
    return block


def _field(value: Any, kind: Tree, evaluate: Callable[[Tree], Any]) -> Any:
    name, arguments = _constructor(bare(kind))
    if name != "optional":
        return conform(value, kind, evaluate)
    if value is None and len(arguments) > 1:
        value = evaluate(arguments[1])
    return conform(value, arguments[0], evaluate)


def _constructor(kind: Tree) -> tuple[str, list[Tree]]:
    parts = subtrees(kind)
    if kind.data != "function_call" or parts[-1].data != "arguments":
        return "", []
    return word(parts[0]), subtrees(parts[-1])
