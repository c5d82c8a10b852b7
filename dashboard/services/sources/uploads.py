"""Diagnoses files that someone pasted or uploaded. Nothing of them is stored."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.documents import InputError
from capacity.uploads import Summary, Upload, diagnose_capped
from dashboard.models import Scope
from dashboard.services.polling import snapshots


def diagnose(upload: Upload, against: Scope | None = None) -> Summary:
    if against is not None:
        source = snapshots.latest_collection(against)
        if source is None:
            raise InputError(str(against), "it has not been read yet. Check the files on their own")
        standing = frozenset(against.findings.values_list("subject", "rule"))
        upload = replace(upload, source=source, standing=standing)
    return diagnose_capped(upload)
