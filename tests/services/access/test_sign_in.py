"""Passwords, the limit on attempts, the local link and `nodegap user`."""

import json
from datetime import timedelta
from ipaddress import ip_address

import pytest
from axes.models import AccessAttempt
from django.contrib.auth.models import User
from django.test import Client, RequestFactory, override_settings
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from dashboard.models import AuditEntry
from dashboard.services.access import local_login, sign_in_limits, tokens
from tests.support.commands import nodegap
from tests.support.roles import words

pytestmark = pytest.mark.django_db
PASSWORD = "plenty long enough"


@pytest.fixture
def user():
    return User.objects.create_user("oncall", password=PASSWORD)


def attempt(password, name="oncall", client=None, **options):
    form = {"username": name, "password": password}
    return (client or Client()).post("/sign-in/", form, **options).status_code


def enters(client):
    return client.get("/").status_code == 200


def test_a_newcomer_is_told_how_to_get_in(client):
    remote = words(client.get("/", follow=True))
    assert "Nobody has a password yet" in remote
    assert "nodegap user add NAME --operator" in remote
    assert "link that nodegap serve printed" in words(
        client.get("/sign-in/", HTTP_HOST="localhost")
    )


@pytest.mark.parametrize(("then", "there"), [("/coverage/", "/coverage/"), ("//example.org", "/")])
def test_signing_in_leads_on_within_the_site(client, user, then, there):
    form = {"username": "oncall", "password": PASSWORD, "next": then}
    assert client.post("/sign-in/", form)["Location"] == there
    assert enters(client)
    client.post("/sign-out/")
    assert not enters(client)


def test_five_failures_lock_a_name_at_one_address_for_a_while(user):
    assert [attempt("wrong") for _ in range(5)] == [200, 200, 200, 200, 429]
    assert attempt(PASSWORD) == 429
    assert attempt(PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.9") == 429
    assert attempt(PASSWORD, REMOTE_ADDR="192.0.2.7") == 302
    assert attempt("wrong", name="colleague") == 200
    assert "wrong" not in str(list(AccessAttempt.objects.values()))

    AccessAttempt.objects.update(attempt_time=timezone.now() - timedelta(minutes=16))
    assert attempt(PASSWORD) == 302


def test_behind_a_proxy_the_client_is_locked_out_and_not_the_proxy(user, settings):
    settings.PROXIES = 1
    for number in range(5):
        attempt("wrong", HTTP_X_FORWARDED_FOR=f"198.51.100.{number}, 192.0.2.1")
    assert attempt(PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.1") == 429
    assert attempt(PASSWORD, HTTP_X_FORWARDED_FOR="192.0.2.2") == 302


@pytest.mark.parametrize(
    ("proxies", "header", "expected"),
    [
        (2, "198.51.100.1, 192.0.2.1, 10.0.0.1", "192.0.2.1"),
        (2, "192.0.2.1", "127.0.0.1"),
        (1, "192.0.2.1:4711", "192.0.2.1"),
        (1, "[2001:db8::1:2]:4711", "2001:db8::"),
        (1, "::ffff:192.0.2.1", "192.0.2.1"),
        (1, "unknown", "127.0.0.1"),
    ],
)
def test_the_clients_address(settings, proxies, header, expected):
    settings.PROXIES = proxies
    request = RequestFactory().get("/", HTTP_X_FORWARDED_FOR=header)
    assert sign_in_limits.client_address(request) == expected


@given(st.text())
def test_nothing_that_a_client_writes_changes_its_address(text):
    with override_settings(PROXIES=1):
        relayed = RequestFactory().get("/", HTTP_X_FORWARDED_FOR=f"{text}, 192.0.2.1")
        assert sign_in_limits.client_address(relayed) == "192.0.2.1"
        assert ip_address(
            sign_in_limits.client_address(RequestFactory().get("/", HTTP_X_FORWARDED_FOR=text))
        )


def test_the_local_link_signs_an_operator_in_until_it_expires(monkeypatch):
    link, early, late = local_login.link(""), *(Client(HTTP_HOST="127.0.0.1") for _ in "12")
    assert "Operator" in words(early.get(link, follow=True))
    assert "has expired" in words(late.get(link + "x", follow=True))

    later = timezone.now() + timedelta(minutes=16)
    monkeypatch.setattr(timezone, "now", lambda: later)
    assert "has expired" in words(late.get(link, follow=True))
    assert (enters(early), enters(late)) == (True, False)


@pytest.mark.parametrize(
    "way",
    [{"REMOTE_ADDR": "192.0.2.1"}, {"HTTP_HOST": "testserver"}, {"HTTP_X_FORWARDED_FOR": "::1"}],
)
def test_the_local_link_works_only_on_loopback(way):
    client = Client(**{"HTTP_HOST": "127.0.0.1"} | way)
    assert "only on the machine" in words(client.get(local_login.link(""), follow=True))
    assert not enters(client)


def test_a_users_life_on_the_command_line(client):
    assert nodegap("user", "add", "oncall", stdin=f"{PASSWORD}\n").exit_code == 0
    attempt(PASSWORD, client=client)
    assert client.get("/sources/new/").status_code == 403
    nodegap("user", "role", "oncall", "operator")
    assert client.get("/sources/new/").status_code == 200
    (listed,) = json.loads(nodegap("user", "list", "--format", "json").stdout)
    assert (listed["role"], listed["signs_in_with"]) == ("operator", "password")

    assert [attempt("wrong") for _ in range(5)][-1] == 429
    nodegap("user", "password", "oncall", stdin="quite another password\n")
    assert not enters(client)
    assert attempt("quite another password", client=client) == 302

    tokens.issue("oncall", "a script")
    assert "nodegap token remove 'a script'" in nodegap("user", "remove", "oncall").stderr
    assert not enters(client)
    changes = AuditEntry.objects.filter(author="command line").order_by("pk")
    assert [change.action for change in changes] == [
        *("added user", "changed role", "changed password", "removed user")
    ]


@pytest.mark.parametrize(
    ("arguments", "stdin", "reason"),
    [
        (("add", "OnCall"), PASSWORD, "already a user"),
        (("add", "local"), PASSWORD, "kept for the link"),
        (("add", "two words"), PASSWORD, "letters, digits"),
        (("add", "new"), "short", "too short"),
        (("add", "new"), "", "No password"),
        (("password", "nobody"), PASSWORD, "no user named"),
        (("remove", "nobody"), "", "no user named"),
    ],
)
def test_the_command_names_what_it_refuses(user, arguments, stdin, reason):
    run = nodegap("user", *arguments, stdin=stdin)
    assert (run.exit_code, User.objects.count()) == (2, 1)
    assert reason in run.stderr
