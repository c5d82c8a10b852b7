"""Puts cases into the database as polls would, without a server."""

from dataclasses import replace

from django.utils import timezone

from capacity.core.coverage import FetchStatus, Status
from capacity.core.documents import Collection
from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from dashboard.models import Source
from dashboard.services import sources
from dashboard.services.polling import storing
from tests.support.cases import AT, case_input


def snapshot_of(case, at=AT, denied=()):
    """The case's account as seen at `at`. Its own times stay put, around AT."""
    from capacity.readers.aws.records import call_of, listings_in

    documents = [
        document
        for document in load_paths([case_input(case)]).documents
        if not any(call_of(document.data, key).kind in denied for key in listings_in(document))
    ]
    (snapshot,) = assemble(documents, at)
    lost = {kind: FetchStatus(Status.DENIED, action=f"read:{kind}") for kind in denied}
    return replace(snapshot, coverage=snapshot.coverage | lost)


def store_case(case, at=AT, *, name="prod", kind=Source.Kind.AWS, denied=(), continuous=False):
    """Store one poll, and return its scope. Set `settings.PENDING_SECONDS = 0` to open at once."""
    snapshot = snapshot_of(case, at or timezone.now(), denied)
    scope = sources.scope_for(name, snapshot.region or "us-east-1", kind, snapshot.account or "")
    storing.store_snapshot(scope, snapshot, continuous=continuous)
    return scope


def store_documents(case):
    """As `store_case`, and keeps the documents, which checks against a source read."""
    known = snapshot_of(case)
    scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, known.account)
    documents = load_paths([case_input(case)]).documents
    storing.store_collection(
        scope, Collection(known.account, "us-east-1", AT, documents, known.coverage)
    )
    return scope
