import pytest

from dashboard.models import Incident
from dashboard.services.alerts.decision import News, Told
from dashboard.services.alerts.facts import facts_of
from dashboard.services.alerts.wording import about_incidents
from dashboard.services.incidents import reports
from tests.support.cases import AT, case_input
from tests.support.commands import diagnose_json, nodegap
from tests.support.store import store_case

CASE = "zone-balance-beats-reservation"
PARTS = ("Checked on a copy of the data, with subnets", "not certain which tool", "one zone")


def shows_all(text):
    return [part for part in PARTS if part not in " ".join(text.split())] == []


@pytest.mark.parametrize("form", ["text", "markdown", "sarif"])
def test_a_diagnosis_shows_the_check_the_cost_and_the_doubt(form):
    run = nodegap("diagnose", case_input(CASE), "--at", AT.isoformat(), "--format", form)
    assert shows_all(run.stdout)


def test_json_has_them_as_data():
    fix = diagnose_json(case_input(CASE))["findings"][0]["fix"]
    assert (fix["change"]["kind"], len(fix["change"]["subnets"])) == ("pool", 1)
    assert fix["check"]["passed"]
    assert "one zone" in fix["consequences"][0]
    assert "terraform" in [variant["tool"] for variant in fix["other_tools"]]


def test_the_page_the_api_the_alert_and_the_report_show_them(db, settings, admin_client):
    settings.PENDING_SECONDS = 0
    store_case(CASE)
    incident = Incident.objects.get()
    told = Told(AT, rules=(incident.rule,), gap=0)
    message = about_incidents(News.OPENED, [facts_of(incident, None, told, AT)], AT)
    page = admin_client.get(f"/incidents/{incident.pk}/").text
    assert shows_all(page)
    assert "subnet_ids" in page or "vpc_zone_identifier" in page
    assert shows_all(admin_client.get(f"/api/v1/incidents/{incident.pk}").text)
    assert shows_all(" ".join(line for section in message.sections for line in section.lines))
    assert shows_all(reports.export(incident, "markdown", redact=False, now=AT).decode())
