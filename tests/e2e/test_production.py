"""The settings and the server of a real deployment, in processes of their own."""

import http.client
import re
from contextlib import closing, suppress
from urllib.parse import urlencode

import pytest

from tests.support.installation import Installation
from tests.support.programs import free_port
from tests.support.servers import wait_for

HOST = "nodegap.example.com"
PRODUCTION = {"NODEGAP_SECRET_KEY": "0123456789abcdef" * 4, "NODEGAP_ALLOWED_HOSTS": HOST}
PROXY = {"Host": HOST, "X-Forwarded-Proto": "https", "X-Forwarded-For": "192.0.2.1"}
SSO = {
    "NODEGAP_OIDC_ISSUER": "http://127.0.0.1:9",
    "NODEGAP_OIDC_CLIENT_ID": "nodegap",
    "NODEGAP_OIDC_CLIENT_SECRET": "secret",
}


@pytest.fixture
def site(tmp_path):
    with closing(Installation(tmp_path, **PRODUCTION)) as installation:
        yield installation


def ask(port, path, headers=None, form=None):
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        kind = {"Content-Type": "application/x-www-form-urlencoded"}
        body = form and urlencode(form)
        connection.request("POST" if form else "GET", path, body, kind | (headers or {}))
        answer = connection.getresponse()
        answer.text = answer.read().decode()
        return answer


def is_alive(port):
    with suppress(ConnectionError):
        return ask(port, "/healthz").status == 200


def test_the_deployment_check_is_clean(site):
    site.settings |= SSO | {"NODEGAP_OIDC_VIEWERS": "@example.com"}
    said = site.run("manage", "check", "--deploy", "--fail-level", "DEBUG")
    assert "no issues (0 silenced)" in said


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"NODEGAP_SECRET_KEY": ""}, "NODEGAP_SECRET_KEY"),
        ({"NODEGAP_SECRET_KEY": "changeme"}, "NODEGAP_SECRET_KEY"),
        ({"NODEGAP_ALLOWED_HOSTS": ""}, "NODEGAP_ALLOWED_HOSTS"),
        ({"NODEGAP_ALLOWED_HOSTS": f"https://{HOST}"}, "without a scheme"),
        ({"NODEGAP_DEMO": "true"}, "NODEGAP_DEMO"),
        (SSO, "who may enter"),
        (SSO | {"NODEGAP_OIDC_OPERATORS": "*"}, "NODEGAP_OIDC_OPERATORS"),
    ],
)
def test_production_refuses_to_start(site, change, named):
    site.settings |= change
    assert named in site.run(module="dashboard.wsgi", expect=1).splitlines()[-1]


def test_gunicorn_behind_a_proxy(site):
    port = free_port()
    site.start("dashboard.wsgi", "--bind", f"127.0.0.1:{port}", module="gunicorn")
    wait_for(lambda: is_alive(port), "gunicorn")
    assert ask(port, "/readyz").text == "the database needs migrating\n"
    assert ask(port, "/readyz").status == 503
    crash = ask(port, "/sign-in/", PROXY)
    assert (crash.status, "could not show this page" in crash.text) == (500, True)

    add = "from django.contrib.auth.models import User; User.objects.create_user('a', None, 'b')"
    migrate = "from django.core.management import call_command as c; c('migrate', verbosity=0)"
    site.run("manage", "shell", "-c", f"{migrate}; {add}")
    assert ask(port, "/readyz").status == 200
    assert ask(port, "/", {"Host": HOST}).headers["Location"] == f"https://{HOST}/"
    stray = ask(port, "/", PROXY | {"Host": "other.example.com"})
    assert (stray.status, "NODEGAP_ALLOWED_HOSTS" in stray.text) == (400, True)
    assert ask(port, "/static/nodegap/base.css", PROXY).status == 200

    page = ask(port, "/sign-in/", PROXY)
    assert "max-age" in page.headers["Strict-Transport-Security"]
    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', page.text)[1]
    form = {"username": "a", "password": "b", "csrfmiddlewaretoken": token}
    browser = PROXY | {"Cookie": page.headers["Set-Cookie"].partition(";")[0]}
    assert ask(port, "/sign-in/", browser | {"Origin": "https://example.org"}, form).status == 403
    entered = ask(port, "/sign-in/", browser | {"Origin": f"https://{HOST}"}, form)
    cookies = entered.headers.get_all("Set-Cookie")
    assert (entered.status, len(cookies)) == (302, 2)
    assert all(word in cookie for cookie in cookies for word in ("Secure", "HttpOnly", "SameSite"))

    pod = {"Host": "10.0.3.7:8000"}
    bearer = {"Authorization": f"Bearer {site.run('token', 'add', 'prometheus').split()[0]}"}
    session = {"Cookie": "; ".join(cookie.partition(";")[0] for cookie in cookies)}
    assert "nodegap_incidents_open 0" in ask(port, "/metrics", pod | bearer).text
    assert ask(port, "/metrics", pod).status == 401
    assert ask(port, "/metrics", pod | {"Authorization": "Bearer wrong"}).status == 401
    assert ask(port, "/metrics", pod | session).status == 400
    assert ask(port, "/metrics", PROXY | session).status == 200
    assert ask(port, "/api/v1/pools", pod | bearer).status == 400


def test_serve_behind_a_proxy_prints_the_public_address(site):
    port = free_port()
    site.settings["NODEGAP_BASE_URL"] = f"https://{HOST}"
    server = site.start("serve", "--port", port)
    wait_for(lambda: is_alive(port), "the server")
    assert server.out.read_text() == f"nodegap is at https://{HOST}/\n"
    assert ask(port, "/sign-in/", PROXY).status == 200
