"""Search, lists that are cut, errors that are about to open, and how counts read."""

from dataclasses import replace
from datetime import timedelta

import pytest
from django.template.loader import get_template
from django.utils import timezone
from django.utils.html import strip_tags

from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from dashboard import wording
from dashboard.models import Incident, Pool, Reservation
from dashboard.services import incidents, sources
from dashboard.services.alerts.decision import Told
from dashboard.services.alerts.facts import facts_of
from dashboard.services.incidents import reports
from dashboard.services.polling import storing
from dashboard.templatetags.ui import prose
from tests.support.cases import AT, case_input
from tests.support.store import snapshot_of, store_case

pytestmark = pytest.mark.django_db
SHORT, KARPENTER = "placement-group-11-of-16", "karpenter-placement-group"


@pytest.fixture(autouse=True)
def just_after_the_cases(settings, monkeypatch):
    settings.PENDING_SECONDS = 0
    monkeypatch.setattr(timezone, "now", lambda: AT + timedelta(seconds=20))


@pytest.fixture
def text(admin_client):
    return lambda path: " ".join(strip_tags(admin_client.get(path).text).split())


def store(snapshot):
    scope = sources.scope_for("prod", "us-east-1", "aws", snapshot.account)
    storing.store_snapshot(scope, snapshot)


def test_search_finds_the_words_that_the_lists_show(admin_client):
    scope = store_case(SHORT, name="research")
    incident, pool = Incident.objects.get(), Pool.objects.get(name="study/workers")
    reservation = Reservation.objects.get(aws_id=incident.reservation_aws_id)
    reservation.detail["tags"] = {"Name": "Winter-Run"}
    reservation.save()
    title = admin_client.get("/findings/").text.partition("<strong>study/")[2].partition("<")[0]
    shared = ["research · us-east-1", scope.source.account_id, reservation.aws_id]
    about_errors = [*shared, f"study/{title}", pool.group_name]
    for path, queries in {
        "/": [*about_errors, "EKS node group", "error", "winter-run"],
        "/findings/": [*about_errors, "winter-run"],
        "/incidents/": [*about_errors, "winter-run", f"#{incident.pk}", "open"],
        "/reservations/": [*shared, "winter-run", "active"],
        "/sources/": shared[:2],
    }.items():
        for query in queries:
            assert admin_client.get(path, {"q": query}).context["listing"].page, (path, query)
        for query in (f"#{incident.pk + 1}", "9" * 30, "research zebra"):
            assert not admin_client.get(path, {"q": query}).context["listing"].page, (path, query)


def test_a_long_timeline_keeps_its_opening_and_says_what_is_left_out(text):
    store_case(SHORT)
    incident = Incident.objects.get()
    for number in range(60):
        incidents.add_note(incident, "oncall", f"note {number}.")

    page = text(f"/incidents/{incident.pk}/")

    assert page.index("note 10.") < page.index("10 events are left out") < page.index("Opened")
    assert "note 9." not in page
    whole = text(f"/incidents/{incident.pk}/?timeline=all")
    assert "note 0." in whole and "left out" not in whole


def test_a_list_that_is_cut_says_so(text):
    store_case(SHORT)
    pool, past = Pool.objects.get(name="study/workers"), Incident.objects.get()
    assert "Showing" not in text(f"/pools/{pool.pk}/")
    for _ in range(6):
        past.pk, past.state = None, "resolved"
        past.save()
    assert "Showing 5 of 7. See all" in text(f"/pools/{pool.pk}/")


def test_an_error_is_announced_until_its_incident_opens(text, settings):
    settings.PENDING_SECONDS = 120
    store_case(SHORT)
    paths = ("/", "/incidents/", f"/pools/{Pool.objects.get(name='study/workers').pk}/")
    for page in map(text, paths):
        assert "about to open" in page.lower()
        assert "No open incident" not in page and "No incidents" not in page

    for minutes in (1, 2):
        store_case(SHORT, AT + timedelta(minutes=minutes), continuous=True)

    assert Incident.objects.exists()
    assert not any("about to open" in page.lower() for page in map(text, paths))


def test_a_pool_that_runs_two_types_is_not_counted_as_one_of_them(text):
    snapshot = snapshot_of(SHORT)
    pool = next(pool for pool in snapshot.pools if pool.name == "study/workers")
    pool.instances[0] = replace(pool.instances[0], instance_type="p4d.24xlarge")
    store(snapshot)
    incident = Incident.objects.get()

    assert "11 of 16 nodes" in text("/") and "p3dn.24xlarge +1 more" in text("/")
    assert facts_of(incident, None, Told(AT, (), 0), AT).unit == "instances"
    assert b"11 of the 16 instances" in reports.export(incident, "markdown", redact=False)


def test_a_request_is_a_lower_bound_only_while_launches_fail(text):
    store_case(KARPENTER)
    incident = Incident.objects.get()
    for path in ("/", f"/incidents/{incident.pk}/", f"/pools/{incident.pool_id}/"):
        assert "11 of at least 16" in text(path), path
    facts = facts_of(incident, None, Told(AT, (), 0), AT)
    assert (facts.obtained, facts.requested) == (11, 16)


def test_a_pool_whose_requests_were_not_read_says_what_would_supply_them(text):
    files = load_paths([case_input(KARPENTER)]).documents
    (snapshot,) = assemble([file for file in files if "Events" not in file.data], AT)
    denied = FetchStatus(Status.DENIED, action="cloudtrail:LookupEvents")
    store(replace(snapshot, coverage=snapshot.coverage | {ResourceType.LAUNCH_EVENTS: denied}))
    pool = Pool.objects.get(name="train/gpu")
    assert "cloudtrail:LookupEvents" in text("/")
    page = text(f"/pools/{pool.pk}/")
    assert "running, requested count unknown" in page and "cannot tell whether" in page
    assert "`" not in page


def test_a_pool_whose_instances_are_hidden_is_not_shown_as_empty(text):
    store_case("hyperpod-11-of-16")
    page = text(f"/pools/{Pool.objects.get().pk}/")
    assert "11 of 16 ml.p5.48xlarge · SageMaker HyperPod" in page
    assert "Requested 16 In service 11" in page and "1 ml.p5.48xlarge 11" in page


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"obtained": 0, "requested": 1}, "0 of 1 node"),
        ({"obtained": 5}, "5 nodes running, requested count unknown"),
        ({"requested": 4, "unit": "vcpu"}, "4 vCPUs requested, running count unknown"),
        ({"obtained": 2, "requested": 2, "instance_type": "m5.large"}, "2 of 2 m5.large"),
        ({}, "Count unknown"),
    ],
)
def test_counts_in_words(fields, words):
    assert wording.counts(Pool(**fields)) == words


def test_backticks_mark_code_and_everything_stays_text():
    assert prose("Run `a <b>` & <i>`") == "Run <code>a &lt;b&gt;</code> &amp; &lt;i&gt;`"


def test_every_template_compiles(settings):
    folder = settings.TEMPLATES[0]["DIRS"][0]
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*.html")]
    assert len([get_template(name) for name in names]) > 50
