"""Finds the launch template change that came just before a pool's trouble."""

from __future__ import annotations

from datetime import datetime, timedelta

from capacity.core.findings import TemplateChange
from capacity.core.pools import Pool
from capacity.core.snapshot import Snapshot

JUST_BEFORE = timedelta(hours=24)


def change_before(snapshot: Snapshot, pool: Pool, since: datetime | None) -> TemplateChange | None:
    if since is None:
        return None
    for template in (launch.template for launch in pool.launches):
        if not template or not template.created_at or since - template.created_at > JUST_BEFORE:
            continue
        if template.created_at > since:
            continue  # made during the trouble, probably as a remedy
        older = [v for v in snapshot.templates.get(template.id, []) if v.version < template.version]
        # The version that surviving members run is the last known to work.
        running = {member.template_version for member in pool.members}
        before = [version for version in older if str(version.version) in running] or older
        if before:
            old, new = before[-1].settings, template.settings
            changed = [key for key in sorted({*old, *new}) if old.get(key) != new.get(key)]
            return TemplateChange(
                template=template.name or template.id,
                from_version=before[-1].version,
                to_version=template.version,
                at=template.created_at,
                by=template.created_by,
                differences=tuple((key, old.get(key), new.get(key)) for key in changed),
            )
    return None
