"""The manual's links lead somewhere, and it names what the code offers."""

import re

import pytest

from capacity.aws_calls import CALLS
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors(page):
    """As GitHub derives them from headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page))


def resolves(page, link):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_and_anchor_resolves(page):
    assert [link for link in links(page) if not resolves(page, link)] == []


def test_a_missing_page_or_heading_is_noticed():
    assert resolves(PAGES[0], "docs/rules.md#launch-loop")
    assert not resolves(PAGES[0], "docs/rules.md#launch-lop")
    assert not resolves(PAGES[0], "docs/rule.md")


def test_the_readme_lists_every_page():
    assert {f"docs/{page.name}" for page in PAGES[1:]} <= set(links(PAGES[0]))


def test_every_optional_action_says_what_is_lost_without_it():
    page = prose(ROOT / "docs/aws-access.md")
    optional = {call.action for call in CALLS if call.kind.optional}
    assert {action for action in optional if f"`{action}`" not in page} == set()


def test_every_setting_is_named():
    def settings_in(files):
        texts = (file.read_text(encoding="utf-8") for file in files)
        return {name for text in texts for name in re.findall(r"NODEGAP_[A-Z_]*[A-Z]\b", text)}

    assert settings_in(ROOT.glob("dashboard/**/*.py")) - settings_in(PAGES) == set()
