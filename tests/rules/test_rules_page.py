from capacity.rules import RULES
from scripts.write_rules_page import PAGE, page


def test_the_rules_page_is_in_step_with_the_code():
    assert PAGE.read_text(encoding="utf-8") == page(), "run `make docs`"


def test_each_rule_has_one_id_and_a_whole_entry():
    assert len({rule.id for rule in RULES}) == len(RULES)
    assert all(rule.title and rule.meaning and rule.evidence and rule.fix for rule in RULES)
