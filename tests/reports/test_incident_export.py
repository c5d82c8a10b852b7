"""The download and the command."""

import json

import pytest
from django.urls import reverse

from capacity.reports.incident import FORMATS
from tests.support.commands import nodegap
from tests.support.incident_reports import SHORT, incident_of


@pytest.fixture
def incident():
    return incident_of(SHORT)


def test_each_format_is_a_download(incident, admin_client):
    for form, (suffix, media_type) in FORMATS.items():
        answer = admin_client.get(reverse("incident-report", args=[incident.pk, form]))
        name = f"nodegap-incident-{incident.pk}.{suffix}"
        assert answer["Content-Disposition"] == f'attachment; filename="{name}"'
        assert answer["Content-Type"] == media_type
        assert (b"%PDF-" if form == "pdf" else b"cr-07db8106e0dbb9593") in answer.content


def test_the_download_redacts_when_asked(incident, admin_client):
    url = reverse("incident-report", args=[incident.pk, "json"])
    assert admin_client.get(url, {"redact": "0"}).json()["account"] == "111122223333"
    answer = admin_client.get(url, {"redact": "1"})
    assert "-redacted.json" in answer["Content-Disposition"]
    assert b"111122223333" not in answer.content


def test_the_download_refuses_strangers_and_what_does_not_exist(incident, client, admin_client):
    assert client.get(reverse("incident-report", args=[incident.pk, "json"])).status_code == 302
    for pk, form in ((incident.pk, "docx"), (incident.pk + 1, "json"), (10**30, "json")):
        assert admin_client.get(reverse("incident-report", args=[pk, form])).status_code == 404


def test_the_command_prints_or_writes(incident, tmp_path):
    assert nodegap("report", incident.pk).stdout.startswith(f"# Incident report {incident.pk}")
    hidden = json.loads(nodegap("report", incident.pk, "--format", "json", "--redact").stdout)
    assert hidden["redacted"]
    assert hidden["account"] != "111122223333"
    run = nodegap("report", incident.pk, "--output", tmp_path / "a.pdf")
    assert (run.exit_code, run.stdout) == (0, "")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF-")


def test_the_command_names_what_is_wrong(incident, tmp_path):
    kept = tmp_path / "kept.md"
    kept.write_text("earlier")
    for words, cause in (
        ([incident.pk + 1, "--output", kept], f"There is no incident {incident.pk + 1}."),
        ([incident.pk, "--output", tmp_path / "no" / "a.md"], "a.md cannot be written: No such"),
        ([incident.pk, "--format", "docx"], "'docx' is not one of 'markdown'"),
    ):
        run = nodegap("report", *words)
        assert run.exit_code == 2
        assert cause in run.stderr
    assert kept.read_text() == "earlier"
