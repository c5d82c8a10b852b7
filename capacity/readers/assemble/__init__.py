"""Runs the readers over documents, giving one snapshot for each account and region."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Protocol

from capacity import launchers
from capacity.core.coverage import Coverage, FetchStatus, ResourceType, Status
from capacity.core.documents import Collection, Document, InputError
from capacity.core.snapshot import Snapshot
from capacity.manifest import Manifest, count_answers, is_manifest, read_manifest
from capacity.readers import (
    aws,
    cloudformation,
    eksctl,
    kubernetes,
    parallelcluster,
    ray,
    terraform,
)
from capacity.readers.assemble.as_of import infer_time
from capacity.readers.assemble.scopes import Scope, join_configs, sort_aws
from capacity.readers.aws.records import SAVED
from capacity.storable import storable
from capacity.wording import utc


class Reader(Protocol):
    def recognises(self, document: Document, /) -> bool: ...
    def read(self, documents: list[Document], snapshot: Snapshot, /) -> None: ...


@dataclass(frozen=True)
class _AwsReader:
    polled: bool = False

    def recognises(self, document: Document) -> bool:
        return aws.recognises(document)

    def read(self, documents: list[Document], snapshot: Snapshot) -> None:
        account = aws.read(documents, snapshot, polled=self.polled)
        launchers.find_pools(account)
        snapshot.coverage |= account.records.left_out


CONFIG_READERS: tuple[Reader, ...] = (
    eksctl,
    terraform,
    cloudformation,
    parallelcluster,
    ray,
    kubernetes,
)
_CLUSTER_DATA: dict[Reader, ResourceType] = {
    kubernetes: ResourceType.KUBERNETES,
    ray: ResourceType.RAY,
}
_KINDS = [*((call.key, call.kind) for call in SAVED), ("items", ResourceType.KUBERNETES)]


class NothingUsable(InputError):
    """No reader knows any of the documents."""


def assemble(
    documents: Sequence[Document],
    at: datetime | None,
    region: str | None = None,
    saved_at: datetime | None = None,
) -> list[Snapshot]:
    """Notes about the input as a whole go to the first snapshot.

    Without `at`, each snapshot takes its capture's time, or one inferred from the events in it and
    `saved_at`, the files' date. `region` picks among several, and stands in where none is named.
    """
    return [snapshot for snapshot, _ in assemble_with_documents(documents, at, region, saved_at)]


def assemble_with_documents(
    documents: Sequence[Document],
    at: datetime | None,
    region: str | None = None,
    saved_at: datetime | None = None,
) -> list[tuple[Snapshot, list[Document]]]:
    """As `assemble`, with the documents that each snapshot was read from."""
    ordered = sorted(documents, key=lambda document: document.origin)
    dumps = [d for d in ordered if _is_dump(d)]
    configs = [d for d in ordered if not _is_dump(d) and _is_config(d)]
    notes = unused_notes(ordered)
    if not dumps and not configs:
        origins = list(dict.fromkeys(document.origin for document in ordered))
        named = ", ".join(origins[:3]) + (" and others" if origins[3:] else "")
        cause = "nothing here is AWS CLI output or a config that nodegap reads"
        raise NothingUsable(named or "the input", cause + _query_hint(ordered))
    scopes = join_configs(_in_region(sort_aws(dumps, notes), region, notes), configs, notes)
    snapshots = [_read_scope(scope, at, region, saved_at) for scope in scopes]
    snapshots[0].notes[:0] = dict.fromkeys(notes)
    return [(snapshot, scope.documents) for snapshot, scope in zip(snapshots, scopes, strict=True)]


def read_collection(collection: Collection, extra_documents: Iterable[Document] = ()) -> Snapshot:
    """A cluster's answer that cannot be read costs only what depends on that cluster."""
    snapshot = Snapshot(
        collection.at, collection.account, collection.region, dict(collection.coverage)
    )
    extra = sorted(extra_documents, key=lambda document: document.origin)
    documents = [*map(_storable, collection.documents), *extra]
    _run(_AwsReader(polled=True), documents, snapshot)
    others = [document for document in documents if not _is_dump(document)]
    for reader in CONFIG_READERS:
        try:
            _run(reader, others, snapshot)
        except InputError as error:
            if reader not in _CLUSTER_DATA or any(d.origin == error.origin for d in extra):
                raise
            snapshot.coverage[_CLUSTER_DATA[reader]] = FetchStatus(Status.FAILED, detail=str(error))
    launchers.finish(snapshot)
    snapshot.notes += [*_region_notes(snapshot), *unused_notes(extra)]
    return snapshot


def _storable(document: Document) -> Document:
    from_xml = document.origin.startswith(("ec2:", "autoscaling:"))  # which cannot spell a NUL
    return document if from_xml else replace(document, data=storable(document.data))


def _region_notes(snapshot: Snapshot) -> list[str]:
    elsewhere = {
        (pool.location.file, pool.region)
        for pool in snapshot.pools
        if pool.location and pool.region and snapshot.region not in (None, "", pool.region)
    }
    return [
        f"{file} is for {region}, but the account was read in {snapshot.region}. The file was not "
        f"checked against the reservations and subnets of {region}"
        for file, region in sorted(elsewhere)
        if snapshot.coverage
    ]


def unused_notes(documents: Sequence[Document]) -> list[str]:
    used = {d.origin for d in documents if _is_dump(d) or _is_config(d)}
    unused = {d.origin: d for d in documents if d.origin not in used}
    return [
        f"{origin}: skipped: not AWS output or a config that nodegap reads{_query_hint([d])}"
        for origin, d in unused.items()
    ]


def _query_hint(documents: Sequence[Document]) -> str:
    if any(isinstance(document.data, list) and document.format == "json" for document in documents):
        return ". If --query made this list, save the output without it"
    return ""


def _is_dump(document: Document) -> bool:
    return aws.recognises(document) or is_manifest(document)


def _is_config(document: Document) -> bool:
    return any(_recognises(reader, document) for reader in CONFIG_READERS)


def _recognises(reader: Reader, document: Document) -> bool:
    try:
        return reader.recognises(document)
    except (AttributeError, LookupError, TypeError, ValueError):
        return False  # a shape that the reader never expected is not its format


def _in_region(scopes: list[Scope], region: str | None, notes: list[str]) -> list[Scope]:
    chosen = [scope for scope in scopes if not region or scope.region in (None, region)]
    if others := sorted({scope.region or "" for scope in scopes} - {"", region}) if region else []:
        if not chosen:
            raise InputError(f"--region {region}", f"the files are from {', '.join(others)}")
        notes.append(f"Files from {', '.join(others)} were left out, since --region is {region}")
    return chosen


def _read_scope(
    scope: Scope, at: datetime | None, region: str | None, saved_at: datetime | None
) -> Snapshot:
    manifest = _manifest(scope)
    moment = at or (manifest.at if manifest else datetime.now(UTC))
    snapshot = Snapshot(moment, scope.account, scope.region or region)
    if manifest:
        snapshot.coverage = _recorded_coverage(manifest, scope.documents)
        if not at:
            snapshot.notes.append(f"Judged as of {utc(moment)}, the capture's time")
    elif not at:
        infer_time(snapshot, scope.documents, saved_at)
    _run(_AwsReader(), scope.documents, snapshot)
    snapshot.notes += [
        f"The {kind.noun} are incomplete: {reading.detail}"
        for kind, reading in sorted(snapshot.coverage.items())
        if reading.status is Status.PARTIAL
    ]
    configs = [document for document in scope.documents if not _is_dump(document)]
    for reader in CONFIG_READERS:
        _run(reader, configs, snapshot)
    launchers.finish(snapshot)
    snapshot.notes += _region_notes(snapshot)
    return snapshot


def _manifest(scope: Scope) -> Manifest | None:
    manifests = [read_manifest(document) for document in scope.documents if is_manifest(document)]
    for other in manifests[1:]:
        if other.at != manifests[0].at:
            cause = (
                f"{manifests[0].origin} is a capture of the same account and region from another "
                "time"
            )
            raise InputError(other.origin, f"{cause}. Give one capture at a time")
    return manifests[0] if manifests else None


def _recorded_coverage(manifest: Manifest, documents: list[Document]) -> Coverage:
    """A denied call stays denied, and a file that was lost since does not pass for an empty one."""
    coverage, present = dict(manifest.coverage), count_answers(documents)
    for key, kind in _KINDS:
        saved = manifest.answers.get(key, 0)
        if present[key] < saved and kind in coverage and coverage[kind].ok:
            lost = FetchStatus(Status.PARTIAL, detail="a file of the capture is missing")
            coverage[kind] = lost if present[key] else FetchStatus(Status.ABSENT)
        elif present[key] > saved == 0:
            coverage.pop(kind, None)  # added by hand afterwards, so the files speak for it
    return coverage


def _run(reader: Reader, documents: Sequence[Document], snapshot: Snapshot) -> None:
    recognised = [document for document in documents if _recognises(reader, document)]
    if not recognised:
        return
    try:
        reader.read(recognised, snapshot)
    except InputError:
        raise
    except Exception as error:
        culprit = next((d for d in recognised if _fails(reader, d, snapshot)), recognised[0])
        cause = f"a value in the file has a format that nodegap cannot read ({error!r:.200})"
        raise InputError(culprit.origin, cause) from error


def _fails(reader: Reader, document: Document, like: Snapshot) -> bool:
    try:
        reader.read([document], Snapshot(like.at, like.account, like.region))
    except Exception:
        return True
    return False
