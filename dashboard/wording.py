"""Words that pages use in place of the library's."""

from __future__ import annotations

from capacity import wording


def unit_name(unit: str) -> str:
    return "nodes" if unit == "instances" else wording.unit_name(unit)
