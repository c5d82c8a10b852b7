import copy
import json
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.analysis import engine
from capacity.analysis.shortfall import shortfall_of
from capacity.core.diagnosis import Health
from capacity.core.rule import Rule
from capacity.rules import RULES
from tests.support.accounts import (
    FULL,
    GPU,
    THEIRS,
    Account,
    diagnose_documents,
    group_arn,
    in_group,
    no_capacity,
    prefer,
    target,
)
from tests.support.cases import case_input, case_names

CASES = case_names("core", "aws")


@cache
def documents(case):
    return [json.loads(path.read_text()) for path in sorted(case_input(case).iterdir())]


@cache
def whole(case):
    return diagnose_documents(documents(case))


def shuffled(value, random, key=""):
    """Reorder every list but the two in which order is the user's own meaning."""
    if isinstance(value, dict):
        return {name: shuffled(item, random, name) for name, item in value.items()}
    if not isinstance(value, list):
        return value
    items = [shuffled(item, random) for item in value]
    if key not in ("Overrides", "instanceTypes"):
        random.shuffle(items)
    return items


@settings(max_examples=150)
@given(st.sampled_from(CASES), st.randoms(use_true_random=True))
def test_the_order_of_files_and_records_changes_nothing(case, random):
    again = diagnose_documents(shuffled(copy.deepcopy(documents(case)), random))
    assert again.findings == whole(case).findings
    assert again.not_checked == whole(case).not_checked
    assert again.health == whole(case).health


def assert_no_new_confidence(full, partial):
    assert not [entry for entry in partial.not_checked if "rule failed" in entry.reason]
    errors = {(f.subject, f.rule) for f in full.findings if f.severity == "error"}
    for subject, cause in partial.causes().items():
        assert cause.confidence == "possible" or (subject, cause.rule) in errors
    for subject, cause in full.causes().items():
        if cause.rule != "unexplained-shortfall" and subject in partial.causes():
            assert cause.rule not in {entry.rule for entry in partial.ruled_out[subject]}
        assert partial.health.get(subject) is not Health.HEALTHY, cause.rule
        assert not partial.clears(subject, cause.rule), cause.rule


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_leaving_out_any_one_document_brings_no_confident_cause_and_no_all_clear(case):
    for left_out in documents(case):
        rest = [document for document in documents(case) if document is not left_out]
        assert_no_new_confidence(whole(case), diagnose_documents(rest))


@settings(max_examples=300)
@given(st.sampled_from(CASES), st.sets(st.integers(0, 14), max_size=8))
def test_nor_does_leaving_out_several(case, left_out):
    rest = [document for n, document in enumerate(documents(case)) if n not in left_out]
    assert_no_new_confidence(whole(case), diagnose_documents(rest))


@st.composite
def accounts(draw):
    def pick(*options):
        return draw(st.sampled_from(options))

    account = Account()
    account.price(GPU, 10)
    account.reservation(
        free=pick(0, 2, 4),
        zone=pick("a", "b"),
        match=pick("open", "targeted"),
        State=pick("active", "active", "active", "expired", "scheduled"),
        **pick(
            {},
            {},
            {"OwnerId": THEIRS},
            {"PlacementGroupArn": group_arn("other")},
            {"Tenancy": "dedicated"},
        ),
    )
    for name in ("one", "two")[: pick(1, 2)]:
        template = pick({}, target(), prefer("none"), prefer("capacity-reservations-only"))
        types = pick((), (GPU, "g5.12xlarge"), ("g5.12xlarge", GPU))
        account.group(
            pick(0, 2, 4), pick("a", "ab"), name, types, template=template | pick({}, in_group())
        )
        account.members(pick(0, 2), type=(*types, GPU)[0])
        if message := pick(None, no_capacity(), FULL, "The key pair k does not exist.", "Odd."):
            account.fails(message)
    return account


@settings(max_examples=300)
@given(accounts())
def test_in_any_account_a_short_pool_has_one_cause_and_a_slot_is_charged_once(account):
    diagnosis = account.diagnose()
    snapshot = diagnosis.snapshot
    for pool in snapshot.pools:
        own = [finding for finding in diagnosis.findings if finding.subject == pool.name]
        errors = [finding for finding in own if finding.severity == "error"]
        if shortfall_of(snapshot, pool).short:
            assert errors == own[:1] != []
        assert pool.requested or not errors
    assert sum(f.idle_slots for f in diagnosis.findings) <= snapshot.reservations["cr-1"].free
    assert all(finding.evidence and finding.fix.summary for finding in diagnosis.findings)


@settings(max_examples=300)
@given(accounts(), st.data())
def test_in_any_account_missing_documents_bring_no_new_confidence(account, data):
    without = data.draw(st.sets(st.sampled_from(sorted(account.records)), min_size=1, max_size=3))
    assert_no_new_confidence(account.diagnose(), account.diagnose(without))


def test_a_rule_that_crashes_is_reported_and_the_others_still_run():
    broken = Rule("broken", "", "", "", "", check_pool=lambda snapshot, pool: 1 / 0)
    diagnosis = engine.run(
        [broken, *RULES], diagnose_documents(documents("zone-out-of-capacity")).snapshot
    )
    assert diagnosis.causes()["train"].rule == "insufficient-capacity"
    assert "ZeroDivisionError" in diagnosis.unchecked_for("train")[0].reason
