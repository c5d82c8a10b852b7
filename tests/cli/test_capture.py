import json
import re
from datetime import UTC, datetime

import pytest

from capacity.analysis.launch_errors import error_type
from capacity.collect.capture import write_capture
from capacity.core.documents import Collection, Document
from capacity.readers.load import load_paths
from capacity.redaction import Redactor
from tests.support.cases import AT, CASES, case_input, case_names
from tests.support.commands import diagnose_json, nodegap

SHORT = "placement-group-11-of-16"
DUMPS = [
    c
    for c in case_names("core", "aws", "config", "launchers")
    if (case_input(c) / "groups.json").exists()
]
IDS = re.compile(r"\b\d{12}\b|\b[a-z]+-[0-9a-f]{17}\b")


def contents(folder):
    return "".join(path.name + path.read_text() for path in sorted(folder.iterdir()))


def without_names(report):
    pools = [(p["requested"], p["obtained"], p["kind"], p["health"]) for p in report["pools"]]
    findings = [
        (f["rule"], f["severity"], f["confidence"], f["usd_per_hour"], f["fix"]["tool"])
        for f in report["findings"]
    ]
    unchecked = [entry["rule"] for entry in report["not_checked"]]
    return [sorted(part, key=str) for part in (pools, findings, unchecked)]


def test_capture_diagnoses_as_the_account_did_and_keeps_its_time(replay, tmp_path):
    replay.show(SHORT)
    began = datetime.now(UTC).replace(microsecond=0)
    assert nodegap("capture", tmp_path / "new").exit_code == 0
    saved = diagnose_json(tmp_path / "new", at=None)
    assert without_names(saved) == without_names(diagnose_json(at=None))
    assert datetime.fromisoformat(saved["scopes"][0]["at"]) >= began

    before = contents(tmp_path / "new")
    again = nodegap("capture", tmp_path / "new")
    assert (again.exit_code, contents(tmp_path / "new")) == (2, before)

    (tmp_path / "new" / "ec2-describe-instances.json").unlink()
    assert diagnose_json(tmp_path / "new")["scopes"][0]["coverage"]["instances"] == "absent"


def test_a_denied_call_stays_denied(replay, tmp_path):
    replay.show(SHORT, deny=["DescribeCapacityReservations"])
    assert "denied" in nodegap("capture", tmp_path, "--redact").stderr
    report = diagnose_json(tmp_path, at=None)
    assert report["scopes"][0]["coverage"]["reservations"] == "denied"
    assert not re.search("111122223333|study|workers", contents(tmp_path))


@pytest.mark.parametrize("case", DUMPS)
@pytest.mark.slow
def test_redacted_capture_diagnoses_the_same(case, tmp_path):
    documents = [d for d in load_paths([case_input(case)]).documents if d.format == "json"]
    documents = [Document(d.origin.rpartition("/")[2], d.data) for d in documents]
    region = diagnose_json(case_input(case))["scopes"][0]["region"]
    collection = Collection("111122223333", region, AT, documents, {})
    write_capture(collection, tmp_path / "plain")
    write_capture(collection, tmp_path / "redacted", redact=True)
    plain, redacted = diagnose_json(tmp_path / "plain"), diagnose_json(tmp_path / "redacted")
    assert without_names(redacted) == without_names(plain)

    text = contents(tmp_path / "redacted")
    assert not set(IDS.findall(contents(tmp_path / "plain"))) & set(IDS.findall(text))
    for pool in plain["pools"]:
        for name in pool["name"].split("/"):
            assert name in ("default", "spot", "shared") or f'Name": "{name}"' not in text


def test_user_data_is_never_saved_and_two_captures_do_not_mix(tmp_path):
    (document,) = load_paths([case_input(SHORT) / "launch-templates.json"]).documents
    document.data["LaunchTemplateVersions"][0]["LaunchTemplateData"]["UserData"] = "c2VjcmV0"
    for day in (1, 2):
        collection = Collection("111122223333", "us-east-1", AT.replace(day=day), [document], {})
        write_capture(collection, tmp_path / str(day))
    assert "c2VjcmV0" not in contents(tmp_path / "1")
    assert "one capture at a time" in nodegap("diagnose", tmp_path).stderr


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "m.json").write_text(json.dumps({"nodegap_capture": 2}))
    assert "upgrade" in nodegap("diagnose", tmp_path).stderr


def test_names_are_replaced_inside_messages_but_not_in_awss_own_words():
    redactor = Redactor([{"GroupName": "acme-pg"}], names=["acme/capacity"])
    text = redactor.text("acme/capacity lacks capacity in 'acme-pg' of eksctl-acme-x, i-0123abcd.")
    assert text == (
        "name-00001/name-00003 lacks capacity in 'name-00002' of eksctl-name-00001-x, "
        "i-00000000000000001."
    )


def test_no_tag_value_changes_what_a_failure_means():
    files = (CASES.parent / "data" / name for name in ("aws-messages.json", "launch-errors.json"))
    for entry in (entry for file in files for entry in json.loads(file.read_text())):
        message = entry["message"]
        redactor = Redactor(names=re.findall(r"\b[A-Z]?[a-z]+\b", message))
        assert error_type(redactor.text(message)) == error_type(message), message
