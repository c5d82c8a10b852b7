import json
import re
import shlex
import shutil
import subprocess
import sys

import botocore.session
import pytest
from botocore import xform_name

from tests.support.cases import AT, case_input, case_names
from tests.support.commands import diagnose_json, nodegap

SHORT = case_input("placement-group-11-of-16")
CAUSE = "placement-group-blocks-reservation"
WHEN = ("--at", AT.isoformat())


def test_text_gives_numbers_cause_cost_and_fix():
    text = nodegap("diagnose", SHORT, *WHEN).stdout
    assert re.search(r"study/workers \(11 of 16 instances\)", text)
    assert all(part in text for part in (CAUSE, "$156.06 an hour", "Fix: ", "Ruled out: "))


def test_config_finding_points_at_its_line_in_text_and_sarif(monkeypatch):
    monkeypatch.chdir(case_input("pcluster-spot-prioritized"))
    where = diagnose_json(".")["findings"][0]["location"]
    assert f"{where['line']} | {where['text']}" in nodegap("diagnose", ".").stdout
    sarif = json.loads(nodegap("diagnose", ".", "--format", "sarif").stdout)
    (run,) = sarif["runs"]
    result = run["results"][0]
    physical = result["locations"][0]["physicalLocation"]
    assert physical["artifactLocation"]["uri"] == "cluster.yaml"
    assert (physical["region"]["startLine"], result["level"]) == (where["line"], "error")
    assert run["tool"]["driver"]["rules"][result["ruleIndex"]]["id"] == result["ruleId"]


def test_every_sarif_result_has_a_relative_file_and_a_line(monkeypatch, replay):
    def files(*words):
        (run,) = json.loads(nodegap("diagnose", *words, "--format", "sarif").stdout)["runs"]
        places = [result["locations"][0]["physicalLocation"] for result in run["results"]]
        assert all(place["region"]["startLine"] >= 1 for place in places)
        return {place["artifactLocation"]["uri"] for place in places}

    replay.show("placement-group-11-of-16")
    assert "aws/111122223333/us-east-1/study/workers" in files("--live")
    for case in case_names("core"):
        monkeypatch.chdir(case_input(case))
        assert all(re.fullmatch(r"\w[\w./%-]*", uri) for uri in files(".", *WHEN))


def test_sarif_doubles_braces_so_that_they_are_no_placeholders():
    files = case_input("ray-custom-resource")
    summary = diagnose_json(files)["findings"][0]["summary"]
    sarif = json.loads(nodegap("diagnose", files, "--format", "sarif").stdout)
    assert "{CPU" in summary
    assert summary in sarif["runs"][0]["results"][0]["message"]["text"].format()


@pytest.mark.parametrize("form", ["text", "markdown"])
def test_names_stay_text(tmp_path, form):
    name = json.dumps("x\x1b]0;title\x07\u202e<b>[a](b)|```")[1:-1]
    for path in SHORT.iterdir():
        (tmp_path / path.name).write_text(path.read_text().replace("eksctl-study-nodegroup", name))
    text = nodegap("diagnose", tmp_path, *WHEN, "--format", form).stdout
    assert r"x1b" in text
    assert not set(text) & {"\x1b", "\x07", "\u202e"}
    if form == "markdown":
        assert "<b>" not in re.sub(r"(?ms)^(`{3,})\w+$.*?^\1$", "", text)


def test_fail_on_and_ignore():
    risk = case_input("placement-group-only-a-risk")
    assert nodegap("diagnose", risk, *WHEN).exit_code == 0
    assert nodegap("diagnose", risk, *WHEN, "--fail-on", "warning").exit_code == 1
    run = nodegap("diagnose", SHORT, *WHEN, "--ignore", CAUSE)
    assert (run.exit_code, "1 finding ignored" in run.stdout) == (0, True)
    typo = nodegap("diagnose", SHORT, "--ignore", CAUSE[:-1])
    assert (typo.exit_code, f"Did you mean {CAUSE}" in typo.stderr) == (2, True)


def test_partial_set_is_no_all_clear_and_its_commands_are_real():
    report = diagnose_json(SHORT / "groups.json")
    assert "Data is missing" in report["summary"]
    assert report["pools"][0]["health"] != "healthy"
    assert any(
        "--launch-template-id lt-020f622fd4ca79c8a --versions 1" in c for c in report["commands"]
    )
    for command in report["commands"]:
        _, service, call, *words = shlex.split(command)
        model = botocore.session.get_session().get_service_model(service)
        (name,) = (name for name in model.operation_names if xform_name(name, "-") == call)
        members = getattr(model.operation_model(name).input_shape, "members", ())
        known = {f"--{xform_name(member, '-')}" for member in members} | {"--region", "--output"}
        assert {word for word in words if word.startswith("--")} <= known
        assert words[words.index("--region") + 1] == "us-east-1"
    assert diagnose_json(SHORT)["commands"] == []


def test_an_old_dump_is_judged_at_its_newest_event(tmp_path):
    shutil.copytree(case_input("still-booting"), tmp_path / "copy", copy_function=shutil.copy)
    run = nodegap("diagnose", tmp_path)
    assert (run.exit_code, "the newest event in the files" in run.stderr) == (0, True)


def test_live(replay):
    replay.show("placement-group-11-of-16")
    assert diagnose_json(at=None)["findings"][0]["rule"] == CAUSE


def test_live_asks_the_account_about_the_types_of_a_config(replay, tmp_path):
    replay.show("placement-group-removed")
    config = (case_input("eksctl-managed-efa") / "cluster.yaml").read_text().split("    efa")[0]
    (tmp_path / "cluster.yaml").write_text(config)
    (finding,) = diagnose_json(tmp_path, "--live", at=None)["findings"]
    assert (finding["severity"], finding["rule"]) == ("error", "type-not-offered")

    (tmp_path / "cluster.yaml").write_text(config.replace("p4d.", "p3dn."))
    assert diagnose_json(tmp_path, "--live", at=None)["findings"] == []


def test_live_with_nothing_readable(replay):
    replay.show("placement-group-11-of-16", deny_accounts=["111122223333"])
    run = nodegap("diagnose")
    assert (run.exit_code, run.stdout) == (2, "")
    assert "nothing could be read in us-east-1" in run.stderr


def test_live_without_credentials(replay, monkeypatch):
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    run = nodegap("diagnose")
    assert (run.exit_code, "credentials" in run.stderr) == (2, True)


def test_files_need_no_heavy_import():
    code = (
        "import sys; from dashboard.cli import main\n"
        f"try: main(['diagnose', {str(SHORT)!r}])\n"
        "finally: print({'django', 'botocore', 'hcl2', 'pydantic', 'rich'} & set(sys.modules))"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.stdout.endswith("1 error.\nset()\n")


def test_explain():
    reservation = "cr-07db8106e0dbb9593"
    run = nodegap("explain", "study/workers", reservation, SHORT, "--format", "json")
    (comparison,) = json.loads(run.stdout)["comparisons"]
    assert [a["name"] for a in comparison["attributes"] if a["change"]] == ["Placement group"]
    assert reservation in nodegap("explain", "i-0f5c736dd018b2d58", SHORT).stdout
    unknown = nodegap("explain", "workers", SHORT)
    assert (unknown.exit_code, "Pools: study/workers" in unknown.stderr) == (2, True)
    assert nodegap("explain", "study/workers", "cr-0", SHORT).exit_code == 2


def test_with_groups_denied_nothing_is_ruled_out_or_sure(replay):
    replay.show("targeted-reservation-never-named", deny=["DescribeAutoScalingGroups"])
    result = diagnose_json(at=None)
    assert {finding["confidence"] for finding in result["findings"]} == {"possible"}
    unchecked = {entry["rule"] for entry in result["not_checked"]}
    assert {"insufficient-capacity", "unexplained-shortfall"} <= unchecked


def test_an_empty_region_is_called_empty(replay):
    replay.show("placement-group-11-of-16")
    assert "us-west-2 has no pools" in nodegap("diagnose", "--region", "us-west-2").stdout
