"""Reads CloudFormation templates, and the parameter files beside them."""

from __future__ import annotations

from typing import Any

from capacity.core.documents import Document
from capacity.core.pools import Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.budget import shared_reserve
from capacity.readers.cloudformation.intrinsics import Template, section
from capacity.readers.declared.groups import add_groups, within_budget
from capacity.readers.declared.launches import Stack
from capacity.readers.declared.names import add_names
from capacity.readers.declared.values import Unknown, as_text, length_of, literal


def recognises(document: Document) -> bool:
    return _is_template(document) or bool(_parameters(document))


def _is_template(document: Document) -> bool:
    bodies = section(document.data, "Resources").values()
    return "AWSTemplateFormatVersion" in section(document.data) or any(
        str(section(body).get("Type")).startswith("AWS::") for body in bodies
    )


def _parameters(document: Document) -> dict[str, Any]:
    """The values in a file for `aws cloudformation create-stack --parameters`."""
    values = {}
    for number, entry in enumerate(document.data if isinstance(document.data, list) else ()):
        if "ParameterKey" not in section(entry):
            return {}
        text, location = as_text(entry.get("ParameterValue")), document.locate(number)
        value = Unknown("its previous value") if text is None else literal(text, location)
        values[str(entry["ParameterKey"])] = value
    return values


def _given(template: Document, files: list[dict[str, Any]]) -> dict[str, Any]:
    declared = section(template.data, "Parameters").keys()
    fitting = [values for values in files if values and values.keys() <= declared]
    given = {}
    for key in {key for values in fitting for key in values}:
        first, *others = (values.get(key) for values in fitting)
        doubt = Unknown(f"{key}, which differs between parameter files: pass only one of them")
        given[key] = first if all(other == first for other in others) else doubt
    return given


@shared_reserve()
def read(documents: list[Document], snapshot: Snapshot) -> None:
    from capacity.readers.cloudformation.patterns import add_admitted_faults

    files = [_parameters(document) for document in documents]
    for document in filter(_is_template, documents):
        with within_budget(snapshot, Tool.CLOUDFORMATION, document.origin, length_of(document)):
            template = Template(document, _given(document, files), snapshot.region)
            existing = [r for r in template.resources.values() if template.exists(r)]
            stack = Stack(snapshot, Tool.CLOUDFORMATION, None, existing)
            add_groups(stack)
            add_names(stack)
            add_admitted_faults(template, snapshot)
