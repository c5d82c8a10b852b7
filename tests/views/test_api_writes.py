from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from dashboard.models import AuditEntry, Incident, IncidentEvent, Silence
from dashboard.services import alerts
from dashboard.services.access import tokens
from tests.support.commands import nodegap
from tests.support.polls import BROKEN
from tests.support.roles import signed_in
from tests.support.store import store_case

pytestmark = [pytest.mark.django_db, pytest.mark.usefixtures("no_waiting")]


def bearer(secret):
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})


def post(client, path, **body):
    return client.post(f"/api/v1/{path}", body, content_type="application/json")


def gauges(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {family.name.removeprefix("nodegap_"): family.samples for family in families}


@pytest.fixture
def writer():
    return bearer(nodegap("token", "add", "bot", "--scope", "write").stdout.strip())


@pytest.fixture
def incident(no_waiting):
    store_case(BROKEN, timezone.now())
    return f"incidents/{Incident.objects.get().pk}"


def test_a_write_token_responds_to_an_incident_on_the_record(slack, writer, incident):
    for _ in range(2):
        assert post(writer, f"{incident}/acknowledge").json()["acknowledged_by"] == "token bot"
    assert post(writer, f"{incident}/owner", owner="ben").json()["owner"] == "ben"
    assert post(writer, f"{incident}/notes", text="ticket 12").status_code == 201
    made = post(writer, f"{incident}/silence", reason="known", hours=2)
    silence = Silence.objects.get()
    assert (made.status_code, silence.expires_at - silence.created_at) == (201, timedelta(hours=2))
    assert writer.get("/api/v1/silences").json()["items"] == [made.json()]
    (sample,) = gauges(writer)["incident_open"]
    assert sample.labels.items() >= {
        ("owner", "ben"),
        ("acknowledged", "true"),
        ("silenced", "true"),
    }
    assert post(writer, f"silences/{silence.pk}/end").status_code == 200
    assert writer.get("/api/v1/silences").json()["count"] == 0
    assert AuditEntry.objects.filter(author="token bot").count() == 5
    alerts.tick(timezone.now())
    alerts.deliver_due()
    assert [title.partition(":")[0] for title in slack.titles()[1:]] == [
        "Acknowledged",
        "Owner",
        "Note",
    ]


def test_neither_a_read_token_nor_a_session_writes(incident):
    for client in (bearer(tokens.issue("ana", "old")), signed_in("ana", operator=True)):
        for path in ("acknowledge", "owner", "notes", "silence"):
            assert post(client, f"{incident}/{path}").status_code == 403
        assert post(client, "silences", reason="x", pools="a").status_code == 403
    assert not IncidentEvent.objects.exclude(author="").exists()


def test_bad_writes_are_refused_in_json(writer, incident):
    refused = [
        ("silences", {"reason": "x"}, 422),
        ("silences", {"reason": "x", "pools": "*", "sources": ","}, 422),
        ("silences", {"reason": "x", "pool": "a", "everything": True}, 422),
        ("silences", {"reason": "x", "sources": "misspelt"}, 422),
        (f"{incident}/silence", {"reason": "x", "hours": 169}, 422),
        (f"{incident}/notes", {"text": " "}, 422),
        (f"{incident}/notes", {"text": "a\x00"}, 422),
        (f"{incident}/notes", {"text": "\ud800"}, 422),
        ("incidents/999999/acknowledge", {}, 404),
        ("pools", {}, 405),
    ]
    for path, body, status in refused:
        answer = post(writer, path, **body)
        assert (answer.status_code, bool(answer.json()["detail"])) == (status, True), body
    assert not Silence.objects.exists()
    assert post(writer, "silences", reason="x", pools="study/*").json()["pools"] == "study/*"
    Incident.objects.update(state="resolved")
    assert post(writer, f"{incident}/acknowledge").status_code == 409


def test_each_incident_and_reservation_has_its_metrics_until_they_are_stale(
    writer, incident, monkeypatch
):
    found = gauges(writer)
    numbers = {
        "incident_nodes_missing": 5,
        "incident_cost_usd_per_hour": 156.06,
        "reservation_slots": 16,
        "reservation_idle_slots": 5,
        "reservation_idle_cost_usd_per_hour": 156.06,
    }
    assert {name: sample.value for name in numbers for sample in found[name]} == numbers
    assert found["incident_open"][0].labels["subject"] == "study/workers"
    assert found["reservation_slots"][0].labels["instance_type"] == "p3dn.24xlarge"
    later = timezone.now() + timedelta(hours=1)
    monkeypatch.setattr(timezone, "now", lambda: later)
    found = gauges(writer)
    assert len(found["incident_open"]) == 1
    assert not any(found[name] for name in numbers)


def test_an_old_import_leaves_the_idle_cost_complete(writer, incident):
    store_case(BROKEN, timezone.now() - timedelta(days=9), name="saved", kind="import")
    found = gauges(writer)
    assert [found[name][0].value for name in ("idle_cost_complete", "idle_cost_usd_per_hour")] == [
        1,
        156.06,
    ]
