"""Evaluates Terraform expressions as far as the files allow."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from capacity.core.documents import Document
from capacity.readers.budget import charge
from capacity.readers.declared.values import (
    TOO_LARGE,
    Block,
    Reference,
    Text,
    Unknown,
    as_text,
    charge_entries,
    first_unknown,
    joined,
    literal,
)
from capacity.readers.terraform.functions import Failure, Members, call
from capacity.readers.terraform.syntax import Tree, bare, subtrees, tokens, word

_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": math.fmod,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Lazy(Unknown):
    """An object whose attributes are worked out on demand, such as `var` or a resource."""

    attribute: Callable[[str], Any] = Unknown


def pairs(collection: Any) -> list[tuple[Any, Any]] | Unknown:
    """The keys and values that `for` and `for_each` walk."""
    charge_entries(collection)
    if isinstance(collection, Members):
        return [(item, item) for item in collection]
    if isinstance(collection, list):
        return list(enumerate(collection))
    if isinstance(collection, dict):
        return [(key, collection[key]) for key in sorted(collection)]
    return Unknown(
        collection.why if isinstance(collection, Unknown) else "a value that is not a list"
    )


def member(value: Any, key: Any) -> Any:
    name = as_text(key)
    if name is None:
        return Unknown(key.why if isinstance(key, Unknown) else "an index")
    if isinstance(value, Lazy):
        return value.attribute(name)
    if isinstance(value, Unknown):
        return Unknown(value.why)
    if isinstance(value, dict) and name in value:
        return value[name]
    if isinstance(value, list) and re.fullmatch("[0-9]{1,9}", name) and int(name) < len(value):
        return value[int(name)]
    raise Failure(f"{name}, which is not set")


def _truth(value: Any) -> bool | Unknown:
    if as_text(value) in ("true", "false"):
        return as_text(value) == "true"
    return Unknown(value.why if isinstance(value, Unknown) else "a condition")


def _equal(left: Any, right: Any) -> bool | Unknown:
    for one, other in ((left, right), (right, left)):
        if other is None and not isinstance(one, Unknown):
            return one is None
        if other in (None, "") and isinstance(one, Reference):
            return False
    unknown = first_unknown([left, right])
    return Unknown(unknown.why) if unknown else bool(left == right)


def _arithmetic(symbol: str, left: Any, right: Any) -> Any:
    unknown = first_unknown([left, right])
    try:
        result = _OPERATORS[symbol](float(left), float(right))
    except (ArithmeticError, TypeError, ValueError):
        return Unknown(unknown.why if unknown else "arithmetic that fails")
    return int(result) if isinstance(result, float) and result.is_integer() else result


@dataclass(frozen=True)
class Evaluator:
    resolve: Callable[[str], Any]  # gives `var`, `local`, a resource type and so on
    names: dict[str, Any]  # `each`, `count` and the variables of loops
    document: Document

    def value(self, tree: Tree) -> Any:
        charge(1)
        method = getattr(self, f"_{tree.data}", None)
        return method(tree) if method else Unknown("an expression that nodegap does not evaluate")

    def _expr_term(self, tree: Tree) -> Any:
        return self.value(subtrees(tree)[0])

    _interpolation = _expr_term

    def _identifier(self, tree: Tree) -> Any:
        name = word(tree)
        return self.names[name] if name in self.names else self.resolve(name)

    def _literal_value(self, tree: Tree) -> Any:
        return {"true": True, "false": False}.get(word(tree))

    def _int_lit(self, tree: Tree) -> Any:
        return int(word(tree)) if len(word(tree)) < 20 else TOO_LARGE

    def _float_lit(self, tree: Tree) -> Any:
        return float(word(tree))

    def _string(self, tree: Tree) -> Any:
        location, parts = self.document.at_line(tree.meta.line), []
        for part in (child.children[0] for child in subtrees(tree)):
            if isinstance(part, str):
                charge(part.count("\\"), characters=len(part))
                text = re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1], m[1]), part)
                parts.append(literal(text, location))
            elif part.data == "interpolation":
                parts.append(self.value(part))
            else:
                return Unknown("a template directive")
        return parts[0] if len(parts) == 1 else joined(parts, location)

    def _heredoc_template(self, tree: Tree) -> Any:
        written = word(tree)
        charge(items=written.count("\n"))
        text = "".join(written.splitlines(keepends=True)[1:-1])
        return Unknown("a heredoc template") if re.search(r"[$%]\{", text) else Text(text)

    _heredoc_template_trim = _heredoc_template

    def _tuple(self, tree: Tree) -> Any:
        return [self.value(child) for child in subtrees(tree)]

    def _object(self, tree: Tree) -> Any:
        block = Block()
        for element in subtrees(tree):
            key, value = subtrees(element)
            key = bare(key.children[0])
            name = word(key) if key.data in ("identifier", "keyword") else self.value(key)
            text = as_text(name)
            if text is None:
                return Unknown(name.why if isinstance(name, Unknown) else "a key")
            block[text] = self.value(value)
            block.locations[text] = self.document.at_line(key.meta.line)
        return block

    def _conditional(self, tree: Tree) -> Any:
        condition, if_true, if_false = subtrees(tree)
        truth = _truth(self.value(condition))
        return truth if isinstance(truth, Unknown) else self.value(if_true if truth else if_false)

    def _unary_op(self, tree: Tree) -> Any:
        value = self.value(subtrees(tree)[0])
        if tokens(tree) == ["-"]:
            return _arithmetic("-", 0, value)
        truth = _truth(value)
        return truth if isinstance(truth, Unknown) else not truth

    def _binary_op(self, tree: Tree) -> Any:
        first, term = subtrees(tree)
        sign, second = subtrees(term)
        symbol, left = word(sign).split()[-1].rpartition("*/")[2], self.value(first)
        if symbol in ("&&", "||"):
            decisive = symbol == "||"
            if _truth(left) is decisive or (right := _truth(self.value(second))) is decisive:
                return decisive
            return _truth(left) if isinstance(_truth(left), Unknown) else right
        if symbol in ("==", "!="):
            equal = _equal(left, self.value(second))
            return equal if isinstance(equal, Unknown) else equal == (symbol == "==")
        return _arithmetic(symbol, left, self.value(second))

    def _step(self, value: Any, step: Tree) -> Any:
        if step.data == "braces_index":
            return member(value, self.value(subtrees(step)[0]))
        return member(value, word(step).removeprefix("."))

    def _get_attr_expr_term(self, tree: Tree) -> Any:
        target, step = subtrees(tree)
        return self._step(self.value(target), step)

    _index_expr_term = _get_attr_expr_term

    def _full_splat_expr_term(self, tree: Tree) -> Any:
        target, splat = subtrees(tree)
        value, steps = self.value(target), subtrees(splat)
        if isinstance(value, Unknown) and not isinstance(value, Lazy):
            return Unknown(value.why)
        items = value if isinstance(value, list) else [] if value is None else [value]
        for number, step in enumerate(steps):
            if splat.data == "attr_splat" and step.data == "braces_index":
                for rest in steps[number:]:  # after `.*`, an index is into the whole list
                    items = self._step(items, rest)
                break
            charge(len(items))
            items = [self._step(item, step) for item in items]
        return items

    _attr_splat_expr_term = _full_splat_expr_term

    def _function_call(self, tree: Tree) -> Any:
        parts = subtrees(tree)
        name = "::".join(word(part) for part in parts if part.data == "identifier")
        listed = subtrees(parts[-1]) if parts[-1].data == "arguments" else []
        if name in ("try", "can"):
            return self._attempt(name, listed)
        arguments = [self.value(argument) for argument in listed]
        if listed and "..." in tokens(parts[-1]):
            if not isinstance(arguments[-1], list):
                return Unknown(f"the arguments of {name}()")
            charge(len(arguments[-1]))
            arguments[-1:] = arguments[-1]
        result = call(name, arguments)
        if type(result) is str:
            return Text(result, self.document.at_line(tree.meta.line))
        return result

    def _attempt(self, name: str, choices: list[Tree]) -> Any:
        for choice in choices:
            try:
                value = self.value(choice)
            except Failure:
                continue
            if name == "try":
                return value
            return Unknown(value.why) if isinstance(value, Unknown) else True
        if name == "try":
            raise Failure("a try() with no choice that works")
        return False

    def _rounds(self, tree: Tree) -> Iterator[Evaluator | Unknown]:
        intro, *rest = subtrees(tree)
        *names, collection = subtrees(intro)
        walked = pairs(self.value(collection))
        if isinstance(walked, Unknown):
            yield walked
            return
        for pair in walked:
            charge(2, items=len(self.names))
            bound = dict(zip(map(word, reversed(names)), reversed(pair), strict=False))
            inner = replace(self, names=self.names | bound)
            keep: bool | Unknown = True
            if rest[-1].data == "for_cond":
                keep = _truth(inner.value(subtrees(rest[-1])[0]))
            if keep:
                yield keep if isinstance(keep, Unknown) else inner

    def _for_tuple_expr(self, tree: Tree) -> Any:
        items = []
        for inner in self._rounds(tree):
            if isinstance(inner, Unknown):
                return inner
            items.append(inner.value(subtrees(tree)[1]))
        return items

    def _for_object_expr(self, tree: Tree) -> Any:
        block, (key, value) = Block(), subtrees(tree)[1:3]
        for inner in self._rounds(tree):
            if isinstance(inner, Unknown):
                return inner
            name = as_text(inner.value(key))
            if name is None:
                return Unknown("the keys of a for expression")
            if "..." in tokens(tree):
                block.setdefault(name, []).append(inner.value(value))
            else:
                block[name] = inner.value(value)
        return block
