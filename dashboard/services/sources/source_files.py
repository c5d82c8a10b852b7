"""Sources from a YAML or JSON file: a list of what `nodegap source add` takes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import yaml
from django.db import transaction

from dashboard.models import Source
from dashboard.services import sources
from dashboard.services.sources import SourceError

LARGEST_FILE = 1_000_000
PATHS = ("kubeconfig", "ray_config", "ray_token_file")
TEXTS = ("name", "profile", "role_arn", "external_id", "account_id", "ray_url", "role_name", *PATHS)
LISTS = ("regions", "excluded_accounts")
FLAGS = ("kubernetes", "organization")


@transaction.atomic
def add_all(path: Path) -> list[Source]:
    """Adds or changes all of them, or none. Sources that the file does not list stay."""
    added: list[Source] = []
    for number, entry in enumerate(_entries(path), 1):
        try:
            source = sources.add(**_arguments(entry, path.parent), replace=True)
            if source in added:
                raise SourceError(f"The name {source.name!r} is listed twice.")
        except SourceError as error:
            raise SourceError(f"{path}: source {number}: {error}") from error
        added.append(source)
    return added


def _entries(path: Path) -> list[Any]:
    try:
        if path.stat().st_size > LARGEST_FILE:
            raise SourceError(f"{path}: it is larger than {LARGEST_FILE:,} bytes.")
        # This loader leaves every value as text, so an account id keeps its leading zeros.
        data = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except (OSError, RecursionError, yaml.YAMLError) as error:
        raise SourceError(f"{path}: it cannot be read: {error}") from error
    entries = data.get("sources") if isinstance(data, dict) else data
    if not (entries and isinstance(entries, list)):
        raise SourceError(f"{path}: it must hold a list of sources, each with name and regions.")
    return entries


def _arguments(entry: Any, folder: Path) -> dict[str, Any]:
    if not isinstance(entry, dict):
        raise SourceError("It must be a mapping with name and regions.")
    arguments: dict[str, Any] = {"name": "", "regions": []}
    for key, value in entry.items():
        if key == "regions" and value == Source.ALL_REGIONS:
            arguments[key] = [value]
        elif key in LISTS and isinstance(value, list) and all(isinstance(r, str) for r in value):
            arguments[key] = value
        elif key in FLAGS and value in ("true", "false"):
            arguments[key] = value == "true"
        elif key in TEXTS and isinstance(value, str):
            is_path = key in PATHS and value and value.isprintable()
            arguments[key] = (
                str((folder / Path(value).expanduser()).resolve()) if is_path else value
            )
        else:
            raise SourceError(
                f"{key!r} is unknown, or of the wrong form. The keys are {' and '.join(LISTS)} "
                f"(lists), {' and '.join(FLAGS)} (true or false), and as text {', '.join(TEXTS)}."
            )
    return arguments
