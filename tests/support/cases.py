"""The cases under tests/cases, and what it means for a diagnosis to satisfy one."""

import json
from datetime import UTC, datetime
from pathlib import Path

CASES = Path(__file__).resolve().parent.parent / "cases"
AT = datetime(2026, 3, 2, 12, tzinfo=UTC)  # the moment that every case describes


def case_names(*kinds):
    """Of every kind, if none is named."""
    return sorted(path.name for kind in kinds or "*" for path in CASES.glob(f"{kind}/*"))


def case_input(name):
    return next(CASES.glob(f"*/{name}/input"))


def expected(name):
    return json.loads((case_input(name).parent / "expected.json").read_text())


def faults(wanted, result):
    """Where the JSON of `nodegap diagnose` falls short of a case's expected.json."""
    findings = result["findings"]
    errors = [f for f in findings if f["severity"] == "error"]
    loud = {f["rule"] for f in findings if f["severity"] != "info"}
    counts = {p["name"]: [p["requested"], p["obtained"]] for p in result["pools"]}
    causes = wanted.get("causes", {})

    for name, pair in wanted.get("pools", {}).items():
        if counts.get(name) != pair:
            yield f"{name}: requested and obtained are {counts.get(name)}, not {pair}"
    for subject, rule in causes.items():
        first = next((f["rule"] for f in errors if f["subject"] == subject), None)
        if first != rule:
            yield f"{subject}: the first error is {first}, not {rule}"
    for key, seen in (
        ("errors", {f["rule"] for f in errors}),
        ("warnings", loud),
        ("notes", {f["rule"] for f in findings}),
    ):
        yield from (f"{key} lack {rule}" for rule in wanted.get(key, []) if rule not in seen)
    noticed = wanted.get("noticed", [])
    for name in noticed:
        if not any(f["severity"] != "info" and name in f["subject"] for f in findings):
            yield f"no error or warning on {name}"
    healthy = {pool["name"] for pool in result["pools"] if pool["health"] == "healthy"}
    yield from (f"{name} is healthy" for name in wanted.get("not_healthy", []) if name in healthy)
    allowed = [*wanted.get("errors", []), *wanted.get("errors_allowed", [])]
    for finding in errors:
        foreseen = finding["rule"] in [causes.get(finding["subject"]), *allowed]
        if not foreseen and not any(name in finding["subject"] for name in noticed):
            yield f"false alarm: error {finding['rule']} on {finding['subject']}"
    banned = loud if wanted.get("quiet") else loud & set(wanted.get("never", []))
    yield from (f"false alarm: {rule}" for rule in sorted(banned))
    text = json.dumps(findings)
    yield from (f"no finding mentions {m}" for m in wanted.get("mentions", []) if m not in text)
    fixes = json.dumps([f["fix"] for f in findings if f["severity"] != "info"])
    yield from (f"no fix mentions {m}" for m in wanted.get("fix_mentions", []) if m not in fixes)
    yield from (f"a fix says {m!r}" for m in wanted.get("fix_never", []) if m in fixes)
    for finding in findings:
        if finding["severity"] != "info" and not (finding["evidence"] and finding["fix"]):
            yield f"{finding['rule']} has no evidence or no fix"
