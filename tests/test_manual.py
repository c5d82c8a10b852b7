"""The manual's links lead somewhere, and it names what the code offers."""

import re

import click
import pytest

from capacity.aws_calls import CALLS
from dashboard.cli import main
from dashboard.models import IncidentEvent
from tests.support.cases import AT, case_input
from tests.support.commands import nodegap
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


def unknown_words(line):
    """The subcommands and flags in a `nodegap …` line that the program lacks."""
    words, command = line.split()[1:], main
    while isinstance(command, click.Group) and words and words[0][0].islower():
        name = words.pop(0)
        if not (command := command.get_command(None, name)):
            return [name]
    flags = {flag for option in command.params for flag in option.opts} | {"--help"}
    return [word for word in words if word.startswith("--") and word not in flags]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_and_make_target_exists(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text("utf-8"), flags=re.DOTALL))
    code = "\n".join([blocks, *re.findall(r"`([^`]+)`", prose(page))])
    lines = re.findall(r"(?:^|bin/|web |-- |[|(] ?)(nodegap [^\n#|>)]+)", code, flags=re.MULTILINE)
    assert [word for line in lines for word in unknown_words(line)] == []
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), flags=re.MULTILINE)
    assert set(re.findall(r"^make ([\w-]+)", code, flags=re.MULTILINE)) <= set(targets)


def test_a_wrong_command_or_flag_is_noticed():
    assert unknown_words("nodegap source add lab --region us-east-1") == []
    assert unknown_words("nodegap source ad lab") == ["ad"]
    assert unknown_words("nodegap source add lab --zone a") == ["--zone"]


def test_every_kind_of_timeline_event_is_named():
    page = prose(ROOT / "docs/cli.md")
    assert [kind for kind in IncidentEvent.Kind.values if f"`{kind}`" not in page] == []


def test_the_sample_of_diagnose_is_what_it_prints():
    page = (ROOT / "docs/getting-started.md").read_text()
    sample = re.search(r"^ERROR .*?(?=…)", page, re.MULTILINE | re.DOTALL)[0]
    run = nodegap("diagnose", case_input("placement-group-11-of-16"), "--at", AT.isoformat())
    assert " ".join(sample.split()) in " ".join(run.stdout.split())
