"""Reads what the AWS CLI prints. A poll yields the same documents, so this reader takes both."""

from __future__ import annotations

from dataclasses import dataclass

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.documents import Document
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.launch_specs import LaunchSpecs
from capacity.readers.aws.records import Records, is_identity, listings_in
from capacity.readers.aws.resources import read_resources


@dataclass(frozen=True)
class AwsAccount:
    """AWS's answers with their resources read. Launchers find their pools in it."""

    snapshot: Snapshot
    records: Records
    launch_specs: LaunchSpecs


def recognises(document: Document) -> bool:
    return is_identity(document) or bool(listings_in(document))


def read(documents: list[Document], snapshot: Snapshot, *, polled: bool = False) -> AwsAccount:
    records = Records(documents, polled=polled)
    snapshot.coverage = records.coverage | snapshot.coverage
    if accounts := [str(d.data["Account"]) for d in documents if is_identity(d)]:
        snapshot.account = snapshot.account or min(accounts)
        snapshot.coverage.setdefault(ResourceType.IDENTITY, FetchStatus(Status.OK))
    read_resources(records, snapshot)
    for document in documents:
        for name in document.data.get("InstanceTypesAsked") or ():
            snapshot.offerings.setdefault(str(name), set())
    return AwsAccount(snapshot, records, LaunchSpecs(records, snapshot))
