"""Walks the whole URLconf in each role. A new route is closed unless it is listed here."""

import re
from urllib.parse import urlsplit

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from dashboard.services.access import tokens
from tests.support.polls import BROKEN
from tests.support.roles import signed_in
from tests.support.routes import add_what_polls_do_not, every_path
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
WAYS_IN = {"/sign-in/", "/local-sign-in/", "/sso/start/", "/sso/callback/"}
VIEWERS_MAY_POST = {"/sign-in/", "/sign-out/", "/check/", "/upload/"}
OPERATORS_FORMS = re.compile(r"/(sources|alerts/channels)/(new/|\d+/edit/)|/alerts/channels/\d+/")
API_WRITES = re.compile(r"/api/v1/\w+/\d+/\w+")
WRITE = re.compile(r'(?:INSERT INTO|UPDATE|DELETE FROM) "(dashboard_\w+|auth_\w+)"')


@pytest.fixture
def paths(settings, replay):
    settings.PENDING_SECONDS = 0
    replay.show(BROKEN)
    store_case(BROKEN, timezone.now())
    add_what_polls_do_not()
    found = every_path()
    assert {"/", "/coverage/", "/metrics", "/api/v1/pools"} < set(found)
    return found


def walk(paths, new_client, methods=("GET", "POST")):
    """Each answer and the tables that it wrote to. Every request starts from the same data."""
    for path in paths:
        for method in methods:
            with transaction.atomic():
                client = new_client()
                with CaptureQueriesContext(connection) as queries:
                    answer = client.generic(method, path)
                transaction.set_rollback(True)
            yield method, path, answer, {t for q in queries for t in WRITE.findall(q["sql"])}


def is_for_programs(path):
    return path.startswith(("/api/v1/", "/metrics"))


def leads_to_sign_in(answer):
    return answer.status_code == 302 and urlsplit(answer["Location"]).path == "/sign-in/"


def test_a_stranger_reads_and_changes_nothing(paths):
    for method, path, answer, written in walk([*paths, "/no-such-page/"], Client):
        where = f"{method} {path}"
        if is_for_programs(path):
            assert answer.status_code == 401, where
        elif path not in WAYS_IN:
            assert leads_to_sign_in(answer), where
        assert not written, where
        assert not re.search("study|111122223333", answer.text), where


def test_a_token_reads_the_api_and_opens_nothing_else(paths):
    header = {"Authorization": f"Bearer {tokens.issue('operator', 'walk')}"}
    for method, path, answer, written in walk(paths, lambda: Client(headers=header)):
        where = f"{method} {path}"
        if is_for_programs(path):
            reads, writes = (
                not API_WRITES.search(path),
                API_WRITES.search(path) or "silences" in path,
            )
            expected = {"GET": 200 if reads else 405, "POST": 403 if writes else 405}
            assert answer.status_code == expected[method], where
        elif path not in WAYS_IN:
            assert leads_to_sign_in(answer), where
        assert written <= {"dashboard_apitoken"}, where


def test_a_viewer_reads_everything_and_changes_nothing(paths):
    for method, path, answer, written in walk(paths, lambda: signed_in("v", operator=False)):
        where = f"{method} {path}"
        assert not written, where
        if method == "GET" and OPERATORS_FORMS.fullmatch(path):
            assert answer.status_code == 403, where
        elif method == "GET" and path not in WAYS_IN and answer.status_code != 200:
            instead = signed_in("o", operator=True).get(path)
            assert instead.status_code == 405 or path.startswith(instead["Location"]), where
        elif method == "POST" and path not in VIEWERS_MAY_POST:
            assert answer.status_code in (403, 405), where


def test_an_operator_changes_things_only_by_post_and_on_the_record(paths):
    changed = set()
    for method, path, answer, written in walk(paths, lambda: signed_in("o", operator=True)):
        where = f"{method} {path}"
        needs_token = method == "POST" and is_for_programs(path)
        assert answer.status_code in ((403, 405) if needs_token else (200, 302, 400, 405)), where
        assert path in WAYS_IN | {"/sign-out/"} or not leads_to_sign_in(answer), where
        assert not written or (method == "POST" and "dashboard_auditentry" in written), where
        changed |= written

        policy = answer["Content-Security-Policy"]
        assert "default-src 'none'" in policy and not re.search(r"unsafe|http|\*", policy), where
    assert {"dashboard_source", "dashboard_incident", "dashboard_apitoken"} < changed


def test_no_post_passes_without_the_csrf_token(paths):
    def careless():
        client = Client(enforce_csrf_checks=True)
        client.cookies = signed_in("o", operator=True).cookies
        return client

    for _, path, answer, _ in walk(paths, careless, ["POST"]):
        if not is_for_programs(path):
            assert (answer.status_code, "form has expired" in answer.text) == (403, True), path
