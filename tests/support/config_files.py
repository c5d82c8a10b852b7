"""Diagnose files that a test gives as text or as data."""

import json

from capacity.readers.assemble import assemble
from capacity.readers.load import load_bytes, load_paths
from capacity.rules import diagnose
from tests.support.cases import AT


def read_files(files, beside=()):
    documents = list(load_paths(beside).documents) if beside else []
    for name, content in files.items():
        text = content if isinstance(content, str) else json.dumps(content)
        documents += load_bytes(name, text.encode()).documents
    (snapshot,) = assemble(documents, AT)
    return snapshot


def diagnose_files(files, beside=()):
    return diagnose(read_files(files, beside))


def found(diagnosis, rule):
    return [finding for finding in diagnosis.findings if finding.rule == rule]


def unchecked(diagnosis, rule):
    return " ".join(entry.reason for entry in diagnosis.not_checked if entry.rule == rule)


def loud(files, beside=()):
    """The errors and warnings, as (severity, rule)."""
    findings = diagnose_files(files, beside).findings
    return [(f.severity, f.rule) for f in findings if f.severity != "info"]
