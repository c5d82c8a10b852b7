"""What the cases' findings say names its subject, and agrees in number."""

import json
import re
from pathlib import Path

import pytest

from capacity.rules import RULES
from capacity.wording import amount

PINNED = sorted((Path(__file__).parents[1] / "pinned").glob("*.json"))
UNCLEAR = re.compile(r"^Its? |(?<![\w.,-])1 (?:instances|nodes|slots|pods|vCPUs|units)\b")


def sentences(finding):
    yield finding["summary"]
    yield finding["fix"]["summary"]
    yield from finding["fix"]["consequences"]
    yield from (item["text"] for item in finding["evidence"] if not item["quoted"])


def test_findings_name_their_subject_and_agree_in_number():
    findings = [f for path in PINNED for f in json.loads(path.read_bytes())["findings"]]
    assert findings
    assert [text for f in findings for text in sentences(f) if UNCLEAR.search(text)] == []


def test_summaries_and_fixes_are_whole_sentences():
    findings = [f for path in PINNED for f in json.loads(path.read_bytes())["findings"]]
    texts = {text for f in findings for text in (f["summary"], f["fix"]["summary"])}
    assert [text for text in texts if not text.endswith((".", "?"))] == []


def test_the_rules_page_names_its_subjects():
    texts = [text for rule in RULES for text in (rule.meaning, rule.evidence, rule.fix)]
    assert [text for text in texts if UNCLEAR.search(text)] == []


@pytest.mark.parametrize(
    ("number", "unit", "words"),
    [(1, "instances", "1 instance"), (0, "instances", "0 instances"), (1, "vcpu", "1 vCPU")],
)
def test_an_amount_agrees_with_its_unit(number, unit, words):
    assert amount(number, unit) == words
