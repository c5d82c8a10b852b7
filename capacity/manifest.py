"""The file that says when and where a capture was made, and what could not be read."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from capacity.aws_calls import RESOURCE_TYPES
from capacity.core.coverage import Coverage, FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document, InputError
from capacity.times import parse_time

MANIFEST_FILE = "nodegap-capture.json"
VERSION = 1
_MARK = "nodegap_capture"


@dataclass(frozen=True)
class Manifest:
    origin: str
    at: datetime
    account: str | None
    region: str
    coverage: Coverage
    answers: dict[str, int]  # how many documents had each top-level key, to notice a lost file


def count_answers(documents: Iterable[Document]) -> Counter[str]:
    return Counter(key for d in documents if isinstance(d.data, dict) for key in d.data)


def manifest_of(collection: Collection, redacted: bool) -> dict[str, Any]:
    return {
        _MARK: VERSION,
        "at": collection.at.isoformat(),
        "account": collection.account,
        "region": collection.region,
        "redacted": redacted,
        "coverage": {
            kind.value: {
                "status": reading.status.value,
                "read_at": reading.read_at and reading.read_at.isoformat(),
                "action": reading.action,
                "detail": reading.detail,
            }
            for kind, reading in sorted(collection.coverage.items())
        },
        "answers": dict(sorted(count_answers(collection.documents).items())),
    }


def is_manifest(document: Document) -> bool:
    return isinstance(document.data, dict) and _MARK in document.data


def read_manifest(document: Document) -> Manifest:
    data = document.data
    if data[_MARK] != VERSION:
        cause = (
            f"the capture has format {data[_MARK]!r}, but this version of nodegap reads format "
            f"{VERSION}: upgrade nodegap"
        )
        raise InputError(document.origin, cause)
    try:
        return Manifest(
            origin=document.origin,
            at=parse_time(data["at"]),
            account=str(data["account"]) if data["account"] else None,
            region=str(data["region"]),
            coverage={
                ResourceType(kind): _reading(entry)
                for kind, entry in data["coverage"].items()
                if kind in RESOURCE_TYPES
            },
            answers={key: int(count) for key, count in data.get("answers", {}).items()},
        )
    except (ArithmeticError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(document.origin, f"the manifest is damaged: {error!r}") from error


def _reading(entry: dict[str, Any]) -> FetchStatus:
    status = Status(entry["status"]) if entry["status"] in list(Status) else Status.FAILED
    read_at = parse_time(entry["read_at"]) if entry.get("read_at") else None
    return FetchStatus(status, read_at, str(entry.get("action", "")), str(entry.get("detail", "")))
