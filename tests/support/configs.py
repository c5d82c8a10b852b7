"""Reads config files given as text, as `nodegap diagnose` would."""

from capacity.readers.assemble import assemble
from capacity.readers.load import load_bytes
from capacity.rules import diagnose
from tests.support.cases import AT


def snapshot_of(files):
    documents = [
        d for name, text in files.items() for d in load_bytes(name, text.encode()).documents
    ]
    (snapshot,) = assemble(documents, AT)
    return snapshot


def loud(files):
    """The errors and warnings, as (severity, rule)."""
    findings = diagnose(snapshot_of(files)).findings
    return [(f.severity, f.rule) for f in findings if f.severity != "info"]
