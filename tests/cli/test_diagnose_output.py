"""What `nodegap diagnose` leads with, what it sums up, and what --verbose adds."""

import io
import re
import shutil
import sys
import time

import pytest

from dashboard.cli import progress
from tests.support.cases import AT, case_input
from tests.support.commands import diagnose_json, nodegap

SHORT = case_input("placement-group-11-of-16")
FORMS = pytest.mark.parametrize("form", ["text", "markdown"])


def output(files, form, *flags):
    run = nodegap("diagnose", files, "--at", AT.isoformat(), "--format", form, *flags)
    return " ".join(re.sub("[“”]", "`", run.stdout).replace("\\", "").replace("**", "").split())


@FORMS
def test_cause_cost_and_fix_come_before_the_evidence(form):
    text, finding = output(SHORT, form), diagnose_json(SHORT)["findings"][0]
    parts = (finding["summary"], "Cost: ", "Fix: ", "Evidence:", "Ruled out: ", "Not checked")
    places = [text.index(part) for part in parts]
    assert places == sorted(places)
    assert text.count("$156.06") == 1
    assert text.count("launches into the placement group") == 1


def test_one_fault_fits_a_terminal_with_the_warnings_of_its_fix(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    lines = nodegap("diagnose", SHORT, "--at", AT.isoformat()).stdout.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    text, fix = output(SHORT, "text"), diagnose_json(SHORT)["findings"][0]["fix"]
    assert "11 of 16 instances" in lines[1]
    assert all(part in text for part in ("replaces running nodes", *fix["consequences"]))


@FORMS
def test_verbose_gives_all_evidence_and_whole_quotes(form):
    evidence = [item["text"] for item in diagnose_json(SHORT)["findings"][0]["evidence"]]
    brief, whole = output(SHORT, form), output(SHORT, form, "--verbose")
    assert [text for text in evidence if text not in whole] == []
    assert "InsufficientInstanceCapacity" in brief
    assert "Our system will be working" not in brief


@FORMS
def test_commands_for_missing_data_wait_for_verbose_once_the_cause_is_known(form):
    files = case_input("auto-mode-beside-idle-slots")
    brief, whole = output(files, form), output(files, form, "--verbose")
    assert "Data is missing" in brief
    assert ("--start-time" in brief, "--start-time" in whole) == (False, True)
    assert "lacks the output of `aws cloudtrail lookup-events`" in brief
    assert "share of the idle slots: 4 of 16" in brief
    assert "$880.64" not in brief  # the whole reservation's idle cost


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("instances-never-join", "$0.58 an hour for 3 instances that cannot run pods (estimate)."),
        ("batch-hosts-never-register", "$0.10 an hour for 1 host that cannot run jobs (estimate)."),
        ("larger-type-listed-first", "$1.03 an hour more than m5a.xlarge would cost (estimate)."),
        ("second-type-taken", "$0.34 an hour more than m5a.xlarge would cost (estimate)."),
    ],
)
def test_a_cost_says_once_what_it_pays_for(case, words):
    for flags in ((), ("--verbose",)):
        text = output(case_input(case), "text", *flags)
        assert f"Cost: {words}" in text
        assert text.count(f"{words.split()[0]} an hour") == 1


def test_all_absent_data_is_named_once_the_cause_is_known():
    text = output(case_input("karpenter-opts-out"), "text")
    assert "The input has no Kubernetes objects or CloudTrail events." in text


@FORMS
def test_only_verbose_lists_what_was_ruled_out(form):
    entries = diagnose_json(SHORT)["findings"][0]["ruled_out"]
    brief, whole = output(SHORT, form), output(SHORT, form, "--verbose")
    assert f"Ruled out: {len(entries)} other causes" in brief
    assert not [entry for entry in entries if entry["rule"] in brief]
    assert all(entry["rule"] in whole and entry["reason"] in whole for entry in entries)


@FORMS
def test_missing_data_shows_without_verbose_and_every_reason_with_it(form):
    files = SHORT / "groups.json"
    brief, whole = output(files, form), output(files, form, "--verbose")
    reasons = {entry["reason"] for entry in diagnose_json(files)["not_checked"]}
    assert all(part in brief for part in ("Not checked: ", "Data is missing", "aws ec2 describe-"))
    assert f"{len(reasons) - 1} more reason" in brief
    assert all(reason in whole for reason in reasons)


def test_unrelated_files_take_one_line_and_a_failed_save_its_own(tmp_path):
    shutil.copytree(SHORT, tmp_path, dirs_exist_ok=True)
    for number in range(30):
        (tmp_path / f"{number}.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0")
    (tmp_path / "quotas.txt").write_text(
        "An error occurred (AccessDenied) when calling the ListServiceQuotas operation: no\n"
    )
    words = ("diagnose", tmp_path, "--at", AT.isoformat())
    failed, unrelated = nodegap(*words).stderr.splitlines()
    assert "quotas.txt" in failed
    assert "Skipped 30 unrelated files" in unrelated
    assert len(nodegap(*words, "--verbose").stderr.splitlines()) == 31
    assert len(diagnose_json(tmp_path)["notes"]) == 31


@pytest.mark.parametrize("terminal", [True, False])
def test_progress_shows_only_on_a_terminal_and_is_wiped(monkeypatch, terminal):
    screen = io.StringIO()
    screen.isatty = lambda: terminal
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(progress, "_INTERVAL_SECONDS", 0.001)
    with progress.progress("Reading files") as on_file:
        on_file("main\x1b.tf")
        for _ in range(500 if terminal else 2):
            time.sleep(0 if "main" in screen.getvalue() else 0.01)
    shown = screen.getvalue()
    assert (r"main\x1b.tf" in shown, shown.endswith(" \r"), bool(shown)) == (terminal,) * 3


def test_a_fault_of_both_the_account_and_its_config_is_explained_once():
    text = output(case_input("pcluster-type-not-in-queue-zone"), "text")
    assert (text.count("Type not offered"), text.count("Fix: ")) == (2, 1)
    assert "cluster.yaml:14" in text


def test_ec2_is_not_asked_about_sagemaker_types():
    text = output(case_input("hyperpod-lifecycle-script-fails"), "text", "--verbose")
    assert "aws ec2 describe-" in text
    assert not re.search(r"Values?=ml\.", text)
