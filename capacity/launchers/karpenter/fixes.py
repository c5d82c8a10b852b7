"""Changes to a NodePool and its node class."""

from __future__ import annotations

from capacity.launchers.snippets import from_table
from capacity.launchers.wording import Edit, Wording


def word(edit: Edit) -> Wording:
    if limit := edit.change.limit:
        return Wording(f'spec:\n  limits:\n    {limit[0]}: "{limit[1]}"', "yaml")
    return from_table(edit)
