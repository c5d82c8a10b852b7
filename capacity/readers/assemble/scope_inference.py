"""What an AWS document says about the account and region that it came from."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Any

from capacity.aws_calls.row import Form, Reach
from capacity.core.documents import Document
from capacity.launch_events import NO_LAUNCH, SCOPE
from capacity.manifest import is_manifest, read_manifest
from capacity.readers.aws.records import SAVED, call_of, is_identity, listings_in

IDENTITY, MANIFEST = "identity", "manifest"
REGION = re.compile(r"(?<![a-z])(?:[a-z]{2}|eusc-de)(?:-gov|-iso[a-z]?)?-[a-z]{4,9}-\d{1,2}(?!\d)")
_ARN = re.compile(r"arn:[\w-]+:[\w-]+:([\w-]*):(\d{12}):")
_ARN_FIELDS = tuple(dict.fromkeys(call.arn for call in SAVED if call.arn))
_ZONE_FIELDS = ("RegionName", "ZoneName", "AvailabilityZone", "AvailabilityZones", "Location")


@dataclass
class Part:
    """One AWS answer, or those of its records that come from one account and region."""

    document: Document
    key: str
    account: str | None = None
    region: str | None = None
    owners: set[str] = field(default_factory=set)

    @property
    def folder(self) -> PurePath:
        return PurePath(self.document.origin).parent

    @property
    def empty(self) -> bool:
        return bool(self.document.data.get(self.key) == [])


def parts_of(document: Document) -> Iterator[Part]:
    if is_manifest(document):
        manifest = read_manifest(document)
        yield Part(document, MANIFEST, manifest.account, manifest.region)
        return
    data, keys = document.data, listings_in(document)
    if is_identity(document):
        account = _account(data["Account"]) or str(data["Account"])
        yield Part(Document(document.origin, {"Account": account}), IDENTITY, account)
    if NO_LAUNCH in data:
        yield Part(document, NO_LAUNCH)
        return
    for key in keys:
        rest = {name: value for name, value in data.items() if name not in keys}
        rest.pop("Account", None)
        if key == "Events" and isinstance(scope := data.get(SCOPE), dict):
            region = REGION.search(str(scope.get("region")))
            events = Document(document.origin, rest | {key: data[key]})
            yield Part(events, key, _account(scope.get("account")), region[0] if region else None)
        else:
            yield from _split(document.origin, key, data[key], rest)


def _split(origin: str, key: str, value: Any, rest: dict[str, Any]) -> Iterator[Part]:
    records = value if isinstance(value, list) else [value]
    call = call_of(rest | {key: value}, key)
    named = [(None, None) if call.reach is Reach.EVERYWHERE else _scope_of(r) for r in records]
    if call.form is Form.WHOLE and call.arn in rest:
        records = records or [None]
        named = [_scope_of(rest)] * len(records)
    owners = {account for account, _ in named if account}
    regions = {region for _, region in named if region}
    groups = defaultdict(list)
    for record, (account, region) in zip(records, named, strict=True):
        account = account or only(owners) if call.reach is Reach.OWN else None
        groups[account, region or only(regions)].append(record)
    for (account, region), found in (groups or {(None, None): []}).items():
        data = {**rest, key: found if isinstance(value, list) and value else value}
        yield Part(Document(origin, data), key, account, region, owners)


def only(values: set[str]) -> str | None:
    return next(iter(values)) if len(values) == 1 else None


def _account(value: object) -> str | None:
    text = str(value)
    return text.zfill(12) if text.isdecimal() else None


def _scope_of(record: Any) -> tuple[str | None, str | None]:
    if not isinstance(record, dict):
        return None, None
    arns = (_ARN.match(str(record[name])) for name in _ARN_FIELDS if name in record)
    arn = next(filter(None, arns), None)
    account = _account(record.get("OwnerId")) or (arn[2] if arn else None)
    if arn and arn[1]:
        return account, arn[1]
    zones = [record.get(name) for name in (*_ZONE_FIELDS, "Details")]
    if isinstance(instances := record.get("Instances"), list):
        zones += [item.get("Placement") for item in instances[:1] if isinstance(item, dict)]
    named = [zone.get("AvailabilityZone") if isinstance(zone, dict) else zone for zone in zones]
    region = REGION.search(str(named))
    return account, region[0] if region else None
