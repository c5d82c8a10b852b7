"""Writes a poll as a folder of files in the AWS CLI's shapes, with a manifest."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from capacity.core.documents import Collection, Document, InputError
from capacity.manifest import MANIFEST_FILE, manifest_of
from capacity.redaction import Redactor

_NEVER_SAVED = {"UserData", "ResponseMetadata"}


def require_empty(folder: Path) -> None:
    """Files of two moments in one folder would be read as one account."""
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(str(folder), "it is not empty. A capture needs a new or empty folder")
    except OSError as error:
        raise InputError(str(folder), f"it cannot be used: {error.strerror}") from error


def write_capture(collection: Collection, folder: Path, redact: bool = False) -> int:
    """Write all the files or none, and return how many."""
    require_empty(folder)
    files = _files(collection, redact)
    written = []
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            with (folder / name).open("x", encoding="utf-8") as file:
                written.append(folder / name)
                file.write(text)
    except BaseException as error:
        for path in written:
            with suppress(OSError):
                path.unlink()
        if isinstance(error, OSError):
            raise InputError(str(folder), f"it cannot be written: {error.strerror}") from error
        raise
    return len(files)


def _files(collection: Collection, redact: bool) -> dict[str, str]:
    """The manifest comes first, so that a capture cut off by a crash shows what it lacks."""
    documents = [replace(document, data=_plain(document.data)) for document in collection.documents]
    manifest = manifest_of(replace(collection, documents=documents), redact)
    if redact:
        redactor = Redactor([manifest, *(document.data for document in documents)])
        manifest = redactor.data(manifest)
        documents = [
            Document(redactor.text(d.origin), redactor.data(d.data), d.format) for d in documents
        ]
    texts = defaultdict(list, {MANIFEST_FILE: [json.dumps(manifest, indent=1)]})
    for document in documents:
        stem = re.sub(r"[\W_]+|(?<=[a-z0-9])(?=[A-Z])", "-", document.origin, flags=re.ASCII)
        stem = stem.strip("-").lower()[:100] or "answer"
        if document.format == "text":
            texts[f"{stem}.txt"].append(document.data)
        else:
            texts[f"{stem}.json"].append(json.dumps(document.data, indent=1))
    return {name: "\n".join(parts) + "\n" for name, parts in texts.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items() if key not in _NEVER_SAVED}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value
