"""Each case's offered changes, applied to the whole snapshot and not only to the checked part."""

from dataclasses import replace

import pytest

from capacity.analysis import engine
from capacity.analysis.what_if import check, try_out
from capacity.analysis.what_if.scope import around
from capacity.launchers import fixing
from capacity.rules import RULES, diagnose
from tests.support.accounts import Account, in_group, no_capacity, target
from tests.support.pinned import cases
from tests.support.what_if import case_snapshot


def errors(findings):
    return {(f.rule, f.subject) for f in findings if f.severity == "error"}


@pytest.mark.parametrize("case", cases())
def test_the_offered_change_removes_the_error_and_brings_no_new_one(case):
    snapshot = case_snapshot(case)
    findings = diagnose(snapshot).findings
    for finding in findings:
        fix = finding.fix
        assert "Please report this" not in fix.summary
        assert not (fix.check and not fix.check.passed and fix.snippet)
        if fix.change:
            assert fix.check.passed
            pools = check.launching_pools(snapshot, finding)
            after = try_out(RULES, snapshot, [fix.change], pools=pools)
            assert not [f for f in after.errors if check.is_same(f, finding)]
            disclosed = [f for f in after.errors if f"to fix on {f.subject}" in fix.check.summary]
            assert errors(after.errors) - errors(disclosed[:1]) <= errors(findings)


@pytest.mark.parametrize("case", cases())
def test_the_checked_part_of_the_snapshot_shows_the_finding(case):
    """If it did not, every change would seem to remove the finding."""
    snapshot = case_snapshot(case)
    for finding in engine.run(RULES, snapshot).findings:
        if change := finding.fix.change:
            part = around(snapshot, [change], [finding.subject, finding.reservation_id])
            assert any(check.is_same(f, finding) for f in engine.run(RULES, part).findings)


def fleet(size):
    account = Account()
    for number in range(size):
        account.reservation(total=4, free=2, id=f"cr-{number}")
        account.group(4, name=f"pool-{number}", template=target(f"cr-{number}") | in_group())
        account.members(2, slot=f"cr-{number}")
        account.fails(no_capacity())
    return account


def test_a_check_sees_as_much_in_a_large_fleet_as_in_a_small_one(monkeypatch):
    seen = []

    def counting(rules, snapshot, *more, **options):
        seen.append((len(snapshot.pools), len(snapshot.reservations), len(snapshot.instances)))
        return try_out(rules, snapshot, *more, **options)

    monkeypatch.setattr(check, "try_out", counting)
    findings = fleet(30).diagnose().findings
    assert [f.fix.check.passed for f in findings] == [True] * 30
    assert seen == [(1, 1, 2)] * 30


def test_a_check_that_crashes_costs_only_the_snippet(monkeypatch):
    working = fleet(1).diagnose().findings[0]
    monkeypatch.setattr(fixing.Checker, "check", lambda *_: 1 / 0)
    finding = fleet(1).diagnose().findings[0]
    assert replace(finding, fix=working.fix) == working
    assert (finding.fix.snippet, finding.fix.check.passed) == ("", False)
