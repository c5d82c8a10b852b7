"""source, import, incidents and restore, and how they meet bad input."""

import json
import sqlite3
from contextlib import closing

import pytest
from django.core.exceptions import ImproperlyConfigured

from dashboard.models import Delivery, Incident, Scope, Source
from dashboard.services.polling import snapshots
from dashboard.settings import environment
from tests.support.cases import AT, case_input
from tests.support.commands import nodegap
from tests.support.polls import ACCOUNT, BROKEN, HEALTHY

pytestmark = pytest.mark.django_db
ROLE = "arn:aws:iam::012345670123:role/read"


def listed(*words):
    return json.loads(nodegap(*words, "--format", "json").stdout)


def refused(*words):
    run = nodegap(*words)
    assert run.exit_code == 2, run.output
    return run.stderr


def test_sources_are_added_changed_and_removed():
    regions = ("--region", "us-east-1", "us-gov-west-1", "--region", "eu-west-1,us-east-1")
    nodegap("source", "add", "prod", *regions, "--role-arn", ROLE)
    (source,) = listed("source", "list")
    assert source["regions"] == ["eu-west-1", "us-east-1", "us-gov-west-1"]
    assert (source["account_id"], source["status"]) == ("012345670123", "not polled yet")
    assert "already" in refused("source", "add", "prod", "--region", "us-east-1")

    nodegap("source", "add", "prod", "--region", "us-east-1", "--replace")
    assert Scope.objects.get().region == "us-east-1"
    nodegap("source", "remove", "prod")
    assert listed("source", "list") == []
    assert "no source named" in refused("source", "remove", "prod")
    assert nodegap("source", "add", "prod", "--region", "eu-west-1").exit_code == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["prod"], "--region"),
        (["prod", "--region", "us-east-1a"], "not a region"),
        (["a\x1b[2Jb", "--region", "us-east-1"], "printable"),
        (["prod", "--region", "us-east-1", "--role-arn", "read"], "ARN"),
        (["prod", "--region", "us-east-1", "--external-id", "abc"], "needs a role"),
        (
            ["prod", "--region", "us-east-1", "--role-arn", ROLE, "--account-id", ACCOUNT],
            "not 1111",
        ),
        (["prod", "--region", "us-east-1", "--ray-url", "http://me:pw@127.0.0.1"], "password"),
    ],
)
def test_a_bad_source_is_refused(words, cause):
    assert cause in refused("source", "add", *words)
    assert not Source.objects.exists()


def test_a_file_of_sources_can_be_applied_again(tmp_path):
    file = tmp_path / "sources.yaml"
    file.write_text("- {name: a, regions: [us-east-1], account_id: 012345670123, kubernetes: true}")
    assert [nodegap("source", "add", "--file", file).exit_code for _ in "ab"] == [0, 0]
    assert Source.objects.values_list("account_id", "kubernetes").get() == ("012345670123", True)


@pytest.mark.parametrize(
    "second", ["{name: b, region: us-east-1}", "{name: a, regions: [us-east-1]}", "b", "{", "{}"]
)
def test_a_bad_file_of_sources_adds_none(tmp_path, second):
    file = tmp_path / "sources.yaml"
    file.write_text(f"- {{name: a, regions: [us-east-1]}}\n- {second}")
    assert str(file) in refused("source", "add", "--file", file)
    assert not Source.objects.exists()


def test_imports_open_and_end_an_incident_without_alerts(settings):
    settings.SLACK_WEBHOOK_URL = "http://127.0.0.1:9/hook"
    for _ in "ab":
        assert nodegap("import", case_input(BROKEN), "--at", AT.isoformat()).exit_code == 0
    (incident,) = listed("incidents")
    assert (incident["subject"], incident["state"]) == ("study/workers", "open")
    assert "study/workers" in nodegap("incidents").stdout
    assert snapshots.latest(Scope.objects.get()).pools[0].obtained == 11

    assert "later data" in refused("import", case_input(HEALTHY), "--at", "2026-03-02T11:00")
    nodegap("import", case_input(HEALTHY), "--at", "2026-03-02T13:00")
    assert [incident["state"] for incident in listed("incidents")] == ["resolved"]
    assert not Delivery.objects.exists()


def test_an_import_never_mixes_with_a_polled_source(tmp_path):
    nodegap("source", "add", "prod", "--region", "us-east-1")
    assert "taken" in refused("import", case_input(BROKEN), "--name", "prod")
    (tmp_path / "cut.json").write_text('{"AutoScalingGroups": [')
    assert "cut.json" in refused("import", tmp_path)
    assert not Incident.objects.exists()


@pytest.mark.django_db(transaction=True)
def test_a_bad_backup_loses_nothing(tmp_path):
    nodegap("import", case_input(BROKEN))
    good, bad = tmp_path / "good", tmp_path / "bad"
    assert nodegap("backup", good).exit_code == 0
    assert "exists already" in refused("backup", good)
    assert "No such file" in refused("backup", tmp_path / "nowhere/file")
    assert "--force" in refused("restore", good)

    whole = good.read_bytes()
    for content in (b"", b"some text" * 99, whole[: len(whole) // 2]):
        bad.write_bytes(content)
        assert f"{bad}: " in refused("restore", bad, "--force")
    with closing(sqlite3.connect(good)) as file, file:
        file.execute(
            "INSERT INTO django_migrations VALUES (9999, 'dashboard', 'next', '2099-01-01')"
        )
    assert "later version" in refused("restore", good, "--force")
    assert Incident.objects.count() == 1


@pytest.mark.parametrize("value", ["soon", "0", "-5", "1.5", "9" * 5000], ids=lambda text: text[:9])
def test_a_bad_number_is_named(monkeypatch, value):
    monkeypatch.setenv("NODEGAP_POLL_SECONDS", value)
    with pytest.raises(ImproperlyConfigured, match="NODEGAP_POLL_SECONDS"):
        environment.number("NODEGAP_POLL_SECONDS", 60, least=1)
