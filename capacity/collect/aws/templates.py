"""Launch template versions: each one in use and, where a pool is short, those before it."""

from __future__ import annotations

from datetime import datetime, timedelta

from capacity import aws_calls as calls
from capacity.aws_calls.row import Record
from capacity.collect.aws.cache import Cache, Fetched
from capacity.collect.aws.client import Client, Response
from capacity.collect.aws.direct_launches import DirectLaunches
from capacity.collect.aws.groups import GroupChanges, template_references
from capacity.times import parse_time

LIFETIME = timedelta(hours=6)  # a version never changes, but may be deleted
NEW = timedelta(hours=24)
EARLIER_VERSIONS = 3
NEWLY_EDITED = 20  # groups


class Templates:
    """The latest and default versions of a whole region come in one listing; others one by one."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._current = client.read(calls.TEMPLATES)
        self._by_template: dict[str, dict[int, Record]] = {}  # by id and by name
        for record in self._current.records:
            for key in (record["LaunchTemplateId"], record.get("LaunchTemplateName", "")):
                self._by_template.setdefault(key, {})[record["VersionNumber"]] = record

    def finish(
        self,
        changes: GroupChanges,
        sources: list[Record],
        direct: DirectLaunches,
        state: Record | None,
        now: datetime,
    ) -> Fetched:
        """`sources` are the references of node groups whose Auto Scaling group is not known."""
        current = self._current
        if current.error:  # alone, an older version would pass for the latest
            return Fetched(calls.TEMPLATES, error=current.error, state=state)
        suspects = changes.short | self._newly_edited(changes, now)
        wanted = {
            name: [
                key
                for reference in template_references(group)
                for key in self._keys(reference, group if name in suspects else None)
            ]
            for name, group in changes.groups.items()
        }
        keys = [key for keys in wanted.values() for key in keys]
        keys += [key for source in sources for key in self._keys(source, {})]
        for name, version in direct.templates:
            failed = (name, version) in direct.failed_templates
            reference = {"LaunchTemplateId": name, "Version": version}
            keys += self._keys(reference, {} if failed else None)
        cache = Cache(state, keys, now)
        cache.expire(key for name in changes.changed & changes.short for key in wanted[name])
        cache.refresh_each(cache.due(LIFETIME), self._read_version)
        fetched = cache.fetched(calls.TEMPLATES)
        fetched.records = current.records + [r | {"DefaultVersion": False} for r in fetched.records]
        # The listing has just shown which version is in use, and its content cannot change.
        fetched.read_at, fetched.cut_short = None, True
        return fetched

    def _newly_edited(self, changes: GroupChanges, now: datetime) -> set[str]:
        """A new version can do harm in a full group too: it may miss a reservation, or churn."""
        edits = {
            name: version["CreateTime"]
            for name, group in changes.groups.items()
            for reference in template_references(group)
            for number, version in self._listed(reference).items()
            if number > 1 and group.get("DesiredCapacity") and _is_new(version, now)
        }
        return set(sorted(edits, key=lambda name: (edits[name], name))[-NEWLY_EDITED:])

    def _listed(self, reference: Record) -> dict[int, Record]:
        name = reference.get("LaunchTemplateId") or reference.get("LaunchTemplateName")
        return self._by_template.get(str(name), {})

    def _keys(self, reference: Record, suspect: Record | None) -> list[str]:
        """The versions to read besides those listed; for a suspect group, earlier ones too."""
        if not (listed := self._listed(reference)):
            return []
        template = next(iter(listed.values()))["LaunchTemplateId"]
        in_use = _version_number(str(reference.get("Version") or "$Default"), listed)
        numbers = {in_use}
        if suspect is not None:
            older = sorted(n for n in _member_versions(suspect, template) if n < in_use)
            numbers |= {in_use - 1, *older[-EARLIER_VERSIONS:]}
        return [f"{template} {n}" for n in sorted(numbers) if n > 0 and n not in listed]

    def _read_version(self, key: str) -> Response:
        # One call each, since a single deleted version would fail a call for several.
        template, number = key.split()
        return self._client.read(calls.TEMPLATES, LaunchTemplateId=template, Versions=[number])


def _version_number(version: str, listed: dict[int, Record]) -> int:
    if version.isdecimal():
        return int(version)
    defaults = (number for number, record in listed.items() if record.get("DefaultVersion"))
    return max(listed) if version == "$Latest" else next(defaults, 0)


def _is_new(version: Record, now: datetime) -> bool:
    created = version.get("CreateTime")
    return bool(created and now - parse_time(created) < NEW)


def _member_versions(group: Record, template: str) -> set[int]:
    references = (member.get("LaunchTemplate") or {} for member in group.get("Instances") or [])
    versions = (str(r.get("Version")) for r in references if r.get("LaunchTemplateId") == template)
    return {int(version) for version in versions if version.isdecimal()}
