import pytest

from capacity.core.findings import Finding
from capacity.rules import diagnose
from dashboard.models import Incident, Source
from dashboard.services import sources
from dashboard.services.alerts.decision import News, Told
from dashboard.services.alerts.facts import facts_of
from dashboard.services.alerts.wording import about_incidents
from dashboard.services.incidents import reports
from dashboard.services.polling import storing
from dashboard.stored import from_json, to_json
from tests.support.accounts import GPU, OURS, Account
from tests.support.cases import AT, case_input
from tests.support.commands import diagnose_json, nodegap
from tests.support.incident_reports import incident_of, text_of
from tests.support.store import store_case
from tests.support.what_if import case_snapshot

CASE = "zone-balance-beats-reservation"
PARTS = ("Simulated", "If Terraform manages", "one zone")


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


@pytest.mark.parametrize(
    "case", [CASE, "reserved-type-listed-second", "vcpu-quota", "two-groups-share-one-reservation"]
)
def test_a_stored_fix_reads_back_whole(case):
    finding = diagnose(case_snapshot(case)).findings[0]
    assert finding.fix.change
    assert from_json(Finding, to_json(finding)) == finding


def test_a_redacted_report_hides_the_name_inside_a_second_pools_name(db, settings):
    settings.PENDING_SECONDS = 0
    account = Account()
    account.reservation(total=3, free=2)
    account.group(6, name="skunkworks", types=[GPU])
    account.members(6)
    account.node_group(launchTemplate={"id": "lt-1", "version": "1"}, instanceTypes=[GPU])
    scope = sources.scope_for("prod", "us-east-1", Source.Kind.AWS, OURS)
    storing.store_snapshot(scope, account.diagnose().snapshot, continuous=False)
    plain, hidden = (
        reports.export(Incident.objects.get(), "json", redact=redact, now=AT).decode()
        for redact in (False, True)
    )
    assert "skunkworks-reserved" in plain
    assert "skunkworks" not in hidden


@pytest.mark.django_db
@pytest.mark.parametrize("form", ["markdown", "html"])
def test_no_table_of_a_report_shows_backticks(settings, form):
    settings.PENDING_SECONDS = 0
    text = text_of(incident_of("karpenter-opts-out", 0), form)
    assert "“kubectl get" in text
    assert "`" not in text.replace("```", "")
