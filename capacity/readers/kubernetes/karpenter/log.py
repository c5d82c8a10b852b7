"""Karpenter's JSON log. Only failed launches are kept."""

from __future__ import annotations

from capacity.core.documents import Document
from capacity.core.kubernetes.karpenter import LoggedFailure
from capacity.core.kubernetes.state import KubernetesState
from capacity.readers.kubernetes.fields import moment, plain
from capacity.readers.nested import dig


def is_log_line(document: Document) -> bool:
    line = document.data
    return (
        isinstance(line, dict)
        and {"level", "time", "message"} <= line.keys()
        and (str(line.get("logger")).startswith("controller") or "NodeClaim" in line)
    )


def read_log(documents: list[Document], state: KubernetesState) -> None:
    for line in (document.data for document in documents if is_log_line(document)):
        error, at = plain(line.get("error")), moment(line["time"])
        claim = plain(dig(line, "NodeClaim", "name") or line.get("nodeclaim"))
        failed = line["message"] == "failed launching nodeclaim" or "launching nodeclaim" in error
        if failed and claim and error and at:
            state.logged_failures.append(LoggedFailure(claim, at, error))
