"""What holds for every form: a repeat acts once, typed text is kept, and signing in leads on."""

import re
from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from dashboard.models import ApiToken, AuditEntry, Incident, Submission
from dashboard.services.access import submissions, tokens
from tests.support.polls import BROKEN
from tests.support.roles import signed_in
from tests.support.routes import add_what_polls_do_not, every_path
from tests.support.store import store_case

pytestmark = pytest.mark.django_db
PAGE = {"csrfmiddlewaretoken": "one page's token"}


@pytest.fixture
def incident(settings):
    settings.PENDING_SECONDS = 0
    store_case(BROKEN, timezone.now())
    return Incident.objects.get()


def notes(incident):
    return list(incident.events.filter(kind="note").values_list("text", flat=True))


def test_no_form_acts_twice(incident, replay, admin_client):
    replay.show(BROKEN)
    add_what_polls_do_not()
    fields = {"text": "hi", "reason": "known", "length": 1, "pools": "x", "name": "n", "days": 7}
    acted = set()
    for path in (p for p in every_path() if not p.startswith(("/sign-", "/api/"))):
        with transaction.atomic():
            before = AuditEntry.objects.count()
            first = admin_client.post(path, PAGE | fields)
            after = AuditEntry.objects.count()
            second = admin_client.post(path, PAGE | fields)
            assert AuditEntry.objects.count() == after, path
            assert second.status_code == first.status_code, path
            if after > before:
                assert second.content == first.content and second.cookies.keys() >= (
                    first.cookies.keys() & {"messages"}
                ), path
                acted.add(re.sub(r"\d+", "N", path))
            transaction.set_rollback(True)
    assert {"/incidents/N/notes/", "/alerts/silences/new/", "/tokens/N/revoke/"} < acted


def test_a_repeat_shows_the_new_token_which_the_database_never_holds(admin_client):
    for _ in range(2):
        answer = admin_client.post("/tokens/new/", PAGE | {"name": "grafana", "days": 7})
    (secret,) = re.findall(r"nodegap_[\w-]{40,}", answer.text)
    assert tokens.accept(secret) == ApiToken.objects.get()
    assert secret not in str(Submission.objects.values().get())
    colleague = signed_in("other", operator=True)
    assert secret not in colleague.post("/tokens/new/", PAGE | {"name": "grafana", "days": 7}).text


def test_the_same_words_from_another_page_or_a_later_time_are_a_new_note(incident, admin_client):
    path = f"/incidents/{incident.pk}/notes/"
    admin_client.post(path, PAGE | {"text": "still failing"})
    admin_client.post(path, {"csrfmiddlewaretoken": "another", "text": "still failing"})
    Submission.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    admin_client.post(path, PAGE | {"text": "still failing"})
    assert len(notes(incident)) == 3


def test_a_repeat_of_a_form_that_is_still_running_does_nothing(incident, admin_client, monkeypatch):
    monkeypatch.setattr(submissions, "WAIT_SECONDS", 0)
    path = f"/incidents/{incident.pk}/notes/"
    admin_client.post(path, PAGE | {"text": "once"})
    Submission.objects.update(answer="")
    assert "sent twice" in admin_client.post(path, PAGE | {"text": "once"}, follow=True).text
    assert notes(incident) == ["once"]


def test_a_line_break_counts_once_and_a_note_that_is_too_long_comes_back(incident, admin_client):
    admin_client.post(f"/incidents/{incident.pk}/notes/", {"text": "a\r\n" * 1999 + "bb"})
    assert [len(text) for text in notes(incident)] == [4000]

    long = "x" * 4001
    answer = admin_client.post(f"/incidents/{incident.pk}/acknowledge/", {"text": long})
    assert f">{long}</textarea>" in answer.text and "at most 4000 characters" in answer.text
    assert Incident.objects.get().acknowledged_at and len(notes(incident)) == 1


def test_a_silence_with_an_error_keeps_its_reason(incident, admin_client):
    answer = admin_client.post(f"/incidents/{incident.pk}/silence/", {"reason": "my words"})
    assert 'value="my words"' in answer.text


@pytest.mark.parametrize("referrer", ["", "https://elsewhere.example/"])
def test_after_any_button_on_an_ended_session_signing_in_leads_to_a_page(incident, referrer):
    add_what_polls_do_not()
    operator = signed_in("o", operator=True)
    for path in (p for p in every_path() if not re.search("/api/|metrics|sign-in|sso", p)):
        sign_in = Client().post(path, headers={"Referer": referrer}, follow=True)
        assert sign_in.context["next"] == path
        assert operator.get(path, follow=True).status_code == 200, path
