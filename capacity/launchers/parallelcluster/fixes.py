"""Changes to a pool, in the cluster's config file."""

from __future__ import annotations

from capacity.launchers.snippets import from_table
from capacity.launchers.wording import Edit, Wording


def word(edit: Edit) -> Wording:
    return from_table(edit)
