"""Puts AWS output back in its usual shape after `--query`, `jq` or `--output yaml-stream`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from capacity.aws_calls.row import Form
from capacity.core.documents import Document
from capacity.readers.aws import recognises
from capacity.readers.aws.records import LISTINGS, SAVED, listings_in
from capacity.readers.load.saved_events import as_lookup_output

# Fields that mark a record, and the key that AWS prints such records under. The first fit wins.
_MARKS = (
    ({"InstanceId", "InstanceType", "State"}, "Instances"),  # taken out of their "Reservations"
    *(({*call.marks}, call.key) for call in SAVED if call.marks),
)


def reshape(documents: list[Document]) -> list[Document]:
    """Anything that is not AWS output comes back untouched."""
    shaped: list[Document] = []
    for document in documents:
        outputs = [] if recognises(document) else _outputs(document)
        shaped += outputs or [document]
    return [output for document in shaped for output in as_lookup_output(document)]


def _outputs(document: Document) -> list[Document]:
    records = defaultdict(list)
    pages = []
    for item in _flattened(document.data):
        if recognises(page := Document(document.origin, item, document.format)):
            pages.append(page)
        elif key := _key_of(item):
            records[key].append(item)
    for page, following in pairwise(pages):
        if listings_in(page) == listings_in(following):
            page.data.pop("NextToken", None)  # yaml-stream keeps the token of every page
    wrapped = (data for key, found in records.items() for data in _wrapped(key, found))
    return [*pages, *(Document(document.origin, data, document.format) for data in wrapped)]


def _flattened(data: Any) -> Iterator[Any]:
    if isinstance(data, list):
        for item in data:
            yield from _flattened(item)
    else:
        yield data


def _key_of(item: Any) -> str | None:
    if isinstance(item, str):
        return "PriceList" if item.startswith("{") and '"pricePerUnit"' in item else None
    if not isinstance(item, dict):
        return None
    return next((key for marks, key in _MARKS if marks <= item.keys()), None)


def _wrapped(key: str, records: list[Any]) -> list[dict[str, Any]]:
    if key == "Instances":
        return [{"Reservations": [{"Instances": records}]}]
    if LISTINGS[key][0].form is Form.ONE:
        return [{key: record} for record in records]
    return [{key: records}]
