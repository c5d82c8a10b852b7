"""What the pages and alerts say when a source is changed."""

import json

from dashboard.models import Incident, Pool, Source
from dashboard.services import sources
from tests.support.organization import MANAGEMENT, SECOND, poll_round, serve
from tests.support.roles import words

EAST = "us-east-1"


def test_an_emptied_account_id_is_emptied_or_refused(replay, tmp_path, operator):
    serve(replay, tmp_path, MANAGEMENT)
    edit = f"/sources/{sources.add('prod', [EAST], account_id=SECOND).pk}/edit/"
    poll_round()
    operator.post(edit, {"regions": EAST, "account_id": "", "unverified": ""})
    assert Source.objects.get().account_id == ""

    poll_round()
    page = words(operator.post(edit, {"regions": EAST, "account_id": ""}))
    assert f"holds the history of account {MANAGEMENT}, so the id cannot be emptied" in page


def test_dropping_a_region_does_not_say_that_the_source_was_removed(
    replay, tmp_path, slack, operator
):
    serve(replay, tmp_path, MANAGEMENT)
    sources.add("prod", [EAST])
    poll_round()
    sources.add("prod", ["us-west-2"], replace=True)
    poll_round()
    page = f"/incidents/{Incident.objects.get().pk}/"
    report = operator.get(f"{page}report/markdown/").text
    for text in (json.dumps(slack.accepted["default"][-1]), words(operator.get(page)), report):
        assert "was dropped from the source prod" in text
        assert "removed" not in text.replace("is removed", "")


def test_the_advice_for_expired_keys_names_the_restart(replay, tmp_path, slack, operator):
    serve(replay, tmp_path, MANAGEMENT, expire_after=0)
    sources.add("prod", [EAST])
    poll_round()
    for text in (json.dumps(slack.accepted["default"]), words(operator.get("/coverage/"))):
        assert "then restart nodegap" in text


def test_a_source_named_after_its_account_shows_the_id_once(replay, tmp_path, slack, operator):
    serve(replay, tmp_path, MANAGEMENT)
    sources.add(MANAGEMENT, [EAST])
    poll_round()
    incident = f"/incidents/{Incident.objects.get().pk}/"
    for path in (incident, f"{incident}report/html/", f"/pools/{Pool.objects.first().pk}/"):
        page = words(operator.get(path))
        assert MANAGEMENT in page
        assert f"{MANAGEMENT} ({MANAGEMENT})" not in page
    assert f"{MANAGEMENT} · account" not in json.dumps(
        slack.accepted["default"], ensure_ascii=False
    )
