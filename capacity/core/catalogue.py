"""The bundled instance catalogue, for work offline. `scripts/build_catalogue.py` writes it."""

from __future__ import annotations

import json
from functools import cache
from importlib.resources import files
from typing import Any

from capacity.core.resources import InstanceType


@cache
def _catalogue() -> dict[str, Any]:
    data: dict[str, Any] = json.loads(files(__package__).joinpath("catalogue.json").read_bytes())
    return data


def type_names() -> list[str]:
    return list(_catalogue()["types"])


@cache
def instance_type(name: str) -> InstanceType | None:
    row = _catalogue()["types"].get(name)
    if row is None:
        return None
    values: list[Any] = [tuple(value) if isinstance(value, list) else value for value in row[1:]]
    return InstanceType(name, **dict(zip(_catalogue()["columns"][1:], values, strict=True)))


def offered(name: str, region: str) -> bool | None:
    """Whether the region offered the type when the catalogue was made; None if not known."""
    row, regions = _catalogue()["types"].get(name), _catalogue()["regions"]
    if row is None or region not in regions or not row[0]:
        return None
    return bool(row[0] >> regions.index(region) & 1)
