import json
import math
import re
from datetime import timedelta

import pytest
from django.db import OperationalError, connection
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from capacity.core.coverage import ResourceType
from dashboard.models import ApiToken, AuditEntry, Channel, Delivery
from dashboard.services import sources
from dashboard.services.access import tokens
from tests.support.cases import AT
from tests.support.commands import nodegap
from tests.support.polls import BROKEN
from tests.support.roles import operator, words  # noqa: F401
from tests.support.store import store_case

# ruff: noqa: F811
pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def clock(settings, monkeypatch):
    settings.PENDING_SECONDS = 0

    class Clock:
        now = AT + timedelta(seconds=20)

    monkeypatch.setattr(timezone, "now", lambda: Clock.now)
    return Clock


def bearer(secret):
    return Client(HTTP_AUTHORIZATION=f"Bearer {secret}")


@pytest.fixture
def program():
    return bearer(tokens.issue("operator", "program"))


def items(client, name, **query):
    return client.get(f"/api/v1/{name}", query).json()["items"]


def samples(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (s.name.removeprefix("nodegap_"), s.labels.get("pool") or s.labels.get("source")): s.value
        for family in families
        for s in family.samples
    }


def test_the_api_tells_the_story_of_11_of_16(program):
    store_case(BROKEN)
    pool = next(pool for pool in items(program, "pools") if pool["name"] == "study/workers")
    assert (pool["requested"], pool["obtained"], pool["ready"]) == (16, 11, None)
    assert (pool["health"], pool["stale"]) == ("error", False)

    (incident,) = items(program, "incidents", state="open")
    assert (incident["pool_id"], incident["usd_per_hour"]) == (pool["id"], 156.06)
    assert (incident["ending"], incident["resolved_at"]) == (None, None)
    assert items(program, "incidents", state="resolved") == []
    detail = program.get(f"/api/v1/incidents/{incident['id']}").json()
    (finding,) = items(program, "findings", severity="error")
    assert finding["rule"] == detail["rule"] == "placement-group-blocks-reservation"
    assert finding["fix"] == detail["fix"] and finding["evidence"]

    (reservation,) = items(program, "reservations")
    assert (reservation["total"], reservation["used"], reservation["free"]) == (16, 11, 5)
    assert reservation["rate"]["estimate"] is True
    assert items(program, "sources")[0]["regions"] == ["us-east-1"]


def test_what_is_not_known_is_null_and_has_no_sample(program, clock):
    store_case(BROKEN, denied=[ResourceType.PRICES])
    assert items(program, "incidents")[0]["usd_per_hour"] is None
    assert items(program, "reservations")[0]["rate"] is None
    assert ("idle_cost_usd_per_hour", None) not in samples(program)

    store_case(
        BROKEN,
        clock.now,
        denied=[ResourceType.GROUPS, ResourceType.NODE_GROUPS, ResourceType.INSTANCES],
    )
    assert {(p["obtained"], p["nodes_missing"]) for p in items(program, "pools")} == {(None, None)}
    assert ("pool_obtained", "study/workers") not in samples(program)


def test_unread_reservations_are_not_an_idle_cost_of_zero(program):
    store_case(BROKEN, denied=[ResourceType.RESERVATIONS])
    found = samples(program)
    assert ("idle_cost_usd_per_hour", None) not in found
    assert found["idle_cost_complete", None] == found["coverage_complete", "prod"] == 0


def test_metrics_follow_the_data_and_its_age(program, clock):
    odd = 'a "b" \\ c'
    store_case(BROKEN, name=odd)
    channel = Channel.objects.create(name="team", kind="email")
    for state in ("pending", "pending", "sent", "failed"):
        Delivery.objects.create(channel=channel, state=state, content={}, created_at=AT, due_at=AT)
    assert samples(program).items() >= {
        (("pool_requested", "study/workers"), 16),
        (("pool_obtained", "study/workers"), 11),
        (("idle_cost_usd_per_hour", None), 156.06),
        (("idle_cost_complete", None), 1),
        (("poll_age_seconds", odd), 20),
        (("incidents_open", None), 1),
        (("outbox_depth", None), 2),
        (("outbox_failed", None), 1),
    }

    clock.now = AT + timedelta(hours=1)
    sources.add("never", ["us-east-1"])
    late = samples(program)
    assert (late["poll_age_seconds", odd], late["poll_age_seconds", "never"]) == (3600, math.inf)
    assert not {name for name, _ in late} & {"pool_obtained", "idle_cost_usd_per_hour"}
    rows = [row for name in ("pools", "findings", "reservations") for row in items(program, name)]
    assert all(row["stale"] and row.get("health") != "healthy" for row in rows)


@pytest.mark.parametrize(("denied", "usd"), [((), 156.06), ((ResourceType.PRICES,), None)])
def test_the_ledger_prices_an_hour_or_says_that_it_cannot(program, clock, denied, usd):
    clock.now = AT + timedelta(hours=1)
    for moment in (AT, clock.now):
        store_case(BROKEN, moment, denied=denied, continuous=True)
    parts = {entry["part"]: entry for entry in items(program, "ledger", month=f"{AT:%Y-%m}")}
    assert (parts["used"]["hours"], parts["blocked"]["hours"]) == (11, 5)
    assert parts["blocked"]["cause"] == "placement-group-blocks-reservation"
    assert parts["blocked"]["usd"] == usd
    assert items(program, "ledger", month="2001-01") == items(program, "ledger", source="x") == []


def test_pages_join_up(program):
    for name in "abc":
        store_case(BROKEN, name=name)
    whole = program.get("/api/v1/pools").json()
    paged = [
        p for n in range(0, whole["count"], 2) for p in items(program, "pools", limit=2, offset=n)
    ]
    assert paged == whole["items"] and whole["count"] >= 3
    assert {pool["source"] for pool in items(program, "pools", source="b")} == {"b"}


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("pools?limit=0", 422),
        ("pools?offset=99999999999999999999", 422),
        ("pools?source=%00", 422),
        ("incidents?state=closed", 422),
        ("incidents/99999999999999999999", 404),
        ("nothing", 404),
    ],
)
def test_bad_requests_get_an_answer_in_json(program, path, status):
    answer = program.get(f"/api/v1/{path}")
    assert (answer.status_code, bool(answer.json()["detail"])) == (status, True)


def test_the_reference_shows_every_route_of_the_openapi_document(operator):
    schema, page = operator.get("/api/v1/openapi.json").json(), words(operator.get("/api/"))
    assert schema["components"]["securitySchemes"]["token"]["scheme"] == "bearer"
    assert all(
        f"{way.upper()} {path}" in page for path, ways in schema["paths"].items() for way in ways
    )
    assert "obtainedinteger or null" in page


def test_a_token_is_shown_once_and_ends_by_expiry_or_revocation(operator, clock):
    def made(name):
        page = operator.post("/tokens/new/", {"name": name, "days": 7})
        assert "no-store" in page["Cache-Control"]
        return re.search(r"nodegap_[\w-]{43}", page.text)[0]

    first, second = made("first"), made("second")
    stored = str([*ApiToken.objects.values(), *AuditEntry.objects.values()])
    assert first not in stored + operator.get("/tokens/").text
    assert "already a token" in words(operator.post("/tokens/new/", {"name": "first", "days": 7}))
    assert bearer(first).get("/metrics").status_code == 200
    assert ApiToken.objects.get(name="first").used_at == clock.now

    operator.post(reverse("token-revoke", args=[ApiToken.objects.get(name="first").pk]))
    assert [bearer(s).get("/metrics").status_code for s in (first, second, "", "é")] == [
        *(401, 200, 401, 401)
    ]
    clock.now += timedelta(days=7)
    assert bearer(second).get("/metrics").status_code == 401


def test_tokens_on_the_command_line():
    secret = nodegap("token", "add", "prometheus").stdout.strip()
    assert bearer(secret).get("/api/v1/").status_code == 200
    assert nodegap("token", "add", "prometheus").exit_code == 2
    (listed,) = json.loads(nodegap("token", "list", "--format", "json").stdout)
    assert (listed["name"], listed["expires_at"]) == ("prometheus", None)
    assert [nodegap("token", "remove", "prometheus").exit_code for _ in "12"] == [0, 2]
    assert bearer(secret).get("/api/v1/").status_code == 401


def test_a_lost_database_ends_readiness_but_not_liveness(client):
    def refuse(*_):
        raise OperationalError("db.internal refused the connection")

    assert client.get("/readyz").status_code == 200
    with connection.execute_wrapper(refuse):
        assert client.get("/healthz", HTTP_HOST="10.0.0.7").status_code == 200
        answer = client.get("/readyz")
    assert (answer.status_code, answer.text) == (503, "the database cannot be reached\n")
