import pytest
import requests
from django.contrib.auth import get_user
from django.contrib.auth.models import User
from django.test import Client

from dashboard.models import AuditEntry
from tests.support.oidc_provider import provider  # noqa: F401
from tests.support.roles import words

# ruff: noqa: F811
pytestmark = pytest.mark.django_db


def person(email, verified=True, **more):
    return {"sub": "1", "email": email, "email_verified": verified} | more


def callback_url(client, then="/coverage/"):
    there = client.get("/sso/start/", {"next": then})["Location"]
    return requests.get(there, allow_redirects=False, timeout=30).headers["Location"]


def sign_in(client, provider, claims):
    provider.person = claims
    return client.get(callback_url(client), follow=True)


def role(client):
    user = get_user(client)
    return ("operator" if user.is_staff else "viewer") if user.is_authenticated else None


@pytest.mark.parametrize(
    ("claims", "expected"),
    [
        (person("OnCall@example.com"), "operator"),
        (person("someone@example.com", "true"), "viewer"),
        (person("someone@example.org", groups=["sre", "research"]), "operator"),
        ({"sub": "1", "groups": "research"}, "viewer"),
        (person("oncall@example.com", False), None),
        (person("oncall@example.com", "false"), None),
        ({"sub": "1", "email": "oncall@example.com"}, None),
        (person("someone@not-example.com"), None),
        (person("oncall@example.com@example.org"), None),
        (person("someone@example.org", groups=["sre-interns"]), None),
    ],
)
def test_the_settings_say_who_enters_and_as_what(client, provider, claims, expected):
    page = sign_in(client, provider, claims)
    assert role(client) == expected
    assert page.request["PATH_INFO"] == ("/coverage/" if expected else "/sign-in/")
    assert ("has no access" in words(page)) == (expected is None)
    assert User.objects.count() == bool(expected)


def test_groups_count_when_only_the_id_token_has_them(client, provider):
    provider.id_token = {"groups": ["sre"]}
    sign_in(client, provider, {"sub": "1", "preferred_username": "on call"})
    assert (role(client), get_user(client).username) == ("operator", "on-call")
    assert client.session.get_expiry_age() <= 12 * 3600


@pytest.mark.parametrize(
    "wrong",
    [{"aud": "other"}, {"iss": "http://127.0.0.1:9"}, {"nonce": "old"}, {"exp": 1}, {"sub": "2"}],
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(client, provider, wrong):
    provider.id_token = wrong
    assert "sign-on failed" in words(sign_in(client, provider, person("oncall@example.com")))
    assert role(client) is None


def test_a_token_signed_with_another_key_is_refused(client, provider):
    provider.signing_key = "unpublished"
    assert "sign-on failed" in words(sign_in(client, provider, person("oncall@example.com")))
    assert role(client) is None


def test_the_way_back_works_once_and_only_in_the_browser_that_left(client, provider):
    provider.person, other = person("oncall@example.com"), Client()
    url = callback_url(client, then="https://example.org/")
    other.get(url)
    assert client.get(url)["Location"] == "/"
    assert (role(client), role(other)) == ("operator", None)
    client.post("/sign-out/")
    client.get(url)
    assert role(client) is None


def test_each_sign_in_decides_the_role_anew(client, provider):
    sign_in(client, provider, {"sub": "1", "groups": ["sre"]})
    sign_in(Client(), provider, {"sub": "1", "groups": ["research"]})
    assert role(client) == "viewer"
    sign_in(Client(), provider, {"sub": "1", "groups": []})
    assert role(client) is None
    actions = AuditEntry.objects.order_by("pk").values_list("action", flat=True)
    assert list(actions) == ["added user", "changed role", "removed user"]


def test_a_user_with_the_same_name_is_not_taken_over(client, provider):
    local = User.objects.create_user("someone@example.com", "someone@example.com", is_staff=True)
    sign_in(client, provider, person("someone@example.com"))
    assert (get_user(client).username, role(client)) == ("someone@example.com-2", "viewer")
    assert User.objects.get(pk=local.pk).is_staff


def test_passwords_work_while_the_provider_is_down(client, provider):
    provider.down = True
    User.objects.create_user("fallback", password="a long password")
    assert "sign-on failed" in words(client.get("/sso/start/", follow=True))
    assert client.post("/sign-in/", {"username": "fallback", "password": "no"}).status_code == 200
    client.post("/sign-in/", {"username": "fallback", "password": "a long password"})
    assert role(client) == "viewer"


def test_a_locked_out_address_can_still_use_the_provider(client, provider):
    for number in range(31):
        answer = client.post("/sign-in/", {"username": f"user{number}", "password": "wrong"})
    assert answer.status_code == 429
    sign_in(client, provider, person("oncall@example.com"))
    assert role(client) == "operator"
