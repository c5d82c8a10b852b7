"""The overview, pool, incident and explain pages."""

import re
from dataclasses import replace
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone
from django.utils.html import strip_tags

from capacity.core.coverage import ResourceType
from dashboard.models import Finding, Incident, Pool, Reservation, Source
from dashboard.services import fleet, incidents, sources
from dashboard.services.fleet import pool_facts
from dashboard.services.polling import storing
from dashboard.services.sources import freshness
from tests.support.cases import AT, case_names
from tests.support.store import snapshot_of, store_case

pytestmark = pytest.mark.django_db
SHORT, FULL = "placement-group-11-of-16", "placement-group-removed"


@pytest.fixture(autouse=True)
def clock(settings, monkeypatch):
    """Pages are seen a moment after the cases' time, unless a test moves `clock.now`."""
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0

    class Clock:
        now = AT + timedelta(seconds=20)

    monkeypatch.setattr(timezone, "now", lambda: Clock.now)
    return Clock


@pytest.fixture
def read(admin_client):
    def text(name, *args, **query):
        response = admin_client.get(reverse(name, args=args), query)
        assert response.status_code == 200
        shown = re.sub(r"<script.*?</script>", "", response.text, flags=re.DOTALL)
        return " ".join(strip_tags(shown).split())

    return text


def idle():
    return fleet.idle(freshness.everywhere(AT).counted)


def store(snapshot, name="prod"):
    scope = sources.scope_for(name, "us-east-1", Source.Kind.AWS, snapshot.account)
    storing.store_snapshot(scope, snapshot)


def test_a_first_run_without_credentials_says_what_to_do_and_claims_nothing(read, monkeypatch):
    monkeypatch.setattr(sources, "detect_default", lambda: None)
    page = read("overview")
    assert "No working AWS credentials" in page
    assert "nodegap source add" in page
    assert "No open incidents" not in page


def test_a_first_run_offers_the_account_of_the_credentials(admin_client, monkeypatch):
    monkeypatch.setattr(sources, "detect_default", lambda: sources.Offer("1" * 12, "eu-west-1"))
    page = admin_client.get("/").text
    assert "Watch it in eu-west-1" in page

    fields = dict(re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page))
    page = admin_client.post(reverse("first-source"), fields, follow=True).text

    assert "111111111111 in eu-west-1" in page
    assert Source.objects.get().account_id == "1" * 12


def test_an_import_is_charted_around_the_moment_that_it_describes(admin_client, clock):
    store_case(SHORT, kind=Source.Kind.IMPORT)
    clock.now += timedelta(days=2)
    for name, row in (("pool", Pool.objects.get()), ("incident", Incident.objects.get())):
        response = admin_client.get(reverse(name, args=[row.pk]))
        layout = response.context["figure"]["layout"]
        assert layout["xaxis"]["range"][1] == "2026-03-02T12:00:00"
        assert [label["text"] for label in layout["annotations"]] == ["16", "11"]
        assert "comes from imported files" in response.text


def test_a_source_that_was_never_read_has_unknown_totals(read):
    sources.scope_for("prod", "us-east-1", Source.Kind.AWS)
    page = read("overview")
    assert "has not been read yet" in page
    assert "Nodes missing unknown" in page
    assert "$0" not in page


def test_the_overview_gives_totals_and_the_cause(read):
    store_case(SHORT)
    page = read("overview")
    for words in ("Nodes missing 5", "GPUs missing 40", "Idle reservations $156.06/h", "20 s ago"):
        assert words in page
    assert "Placement group blocks the reservation likely" in page
    assert "at least" not in page


def test_stale_data_is_never_shown_as_healthy(read, clock):
    store_case(FULL)
    pool = Pool.objects.get().pk
    assert "workers Healthy" in read("pool", pool)
    assert "No open incidents" in read("overview")

    clock.now += timedelta(hours=2)

    assert "workers Stale" in read("pool", pool)
    page = read("overview")
    assert "last read 2 h ago" in page
    assert "not an all-clear" in page
    assert "0 pools are healthy" in page
    assert "No pool matches" in read("overview", state="healthy")


def test_totals_say_at_least_while_a_source_cannot_be_read_whole(read):
    store_case(SHORT)
    store_case("vcpu-quota", name="other", denied=[ResourceType.RESERVATIONS])
    Source.objects.filter(name="other").update(account_id="444455556666")
    page = read("overview")
    assert "at least $156.06" in page
    assert "Nodes missing at least" in page
    assert "other in us-east-1 could be read only in part" in page


def test_a_missing_price_is_unknown(read):
    store_case(SHORT, denied=[ResourceType.PRICES])
    assert "Idle reservations unknown 5 slots, 5 with no price" in read("overview")
    page = read("incident", Incident.objects.get().pk)
    assert "Idle cost unknown" in page
    assert "$0" not in page


def test_idle_cost_counts_a_shared_reservation_once_and_standby_not_at_all():
    guest = replace(snapshot_of(SHORT), account="444455556666", pools=[])
    guest.reservations = {
        key: replace(reservation, shared=True, billed_to_us=False)
        for key, reservation in guest.reservations.items()
    }
    store(guest, "guest")
    assert idle().slots == 0  # its owner pays

    store_case(SHORT)
    assert (idle().slots, idle().usd_per_hour) == (5, 156.06)

    Reservation.objects.update(standby=True)
    assert (idle().slots, idle().usd_per_hour) == (0, 0)


def test_an_incident_shows_its_reasoning(read):
    store_case(SHORT)
    page = read("incident", Incident.objects.get().pk)
    for words in (
        "Likely.",
        "11 of 16 nodes",
        "We currently do not have sufficient p3dn.24xlarge capacity",
        "To make it match: Launch without the placement group",
        "This replaces running nodes",
        "Ruled out",
        "Not checked",
        "Ready unknown",
    ):
        assert words in page


def test_an_incident_is_whole_after_its_source_is_removed(read):
    sources.remove(store_case(SHORT).source)
    page = read("incident", Incident.objects.get().pk)
    assert "no longer watched" in page
    assert "eksctl-study-nodegroup-workers-pg" in page
    assert "study/workers" in read("incidents", state="resolved")


@pytest.mark.parametrize("case", case_names("core", "aws")[::4])
def test_the_pages_of_a_case_name_its_findings(read, case):
    store_case(case)
    listed = read("findings")
    assert all(row.subject in listed for row in Finding.objects.all())
    for pool in Pool.objects.all():
        assert f"{pool.obtained} of {pool.requested}" in read("pool", pool.pk)
    for incident in Incident.objects.all():
        assert incident.rule in read("incident", incident.pk)


def test_the_funnel_marks_the_stage_at_which_nodes_are_lost():
    counts = Pool(requested=16, obtained=11, reserved=16, in_reservation=4, ready=9)
    lost = {stage.name: stage.lost for stage in pool_facts.funnel(counts, None)}
    assert lost == {"Requested": 0, "In service": 5, "In reservation": 7, "Ready": 2}


def test_any_pool_or_instance_can_be_set_beside_a_reservation(read):
    store_case("targeted-reservation-never-named")
    store_case(SHORT, name="other")
    pool = Pool.objects.get(scope__source__name="prod")
    ours, theirs = (Reservation.objects.get(scope__source__name=n) for n in ("prod", "other"))

    for subject in ({"pool": pool.pk}, {"instance": pool.core.instances[0].id}):
        page = read("explain", reservation=ours.pk, **subject)
        assert "They differ in: reservation preference" in page
        assert f"To make it match: Target {ours.aws_id}" in page
    assert "AWS does not list that" in read("explain", pool=pool.pk, reservation=theirs.pk)
    assert "Nothing is called" in read("explain", q="i-0000000000000dead")


def test_an_operator_sets_and_clears_the_intended_count(admin_client):
    store_case(FULL)
    path = reverse("pool-intended", args=[Pool.objects.get().pk])

    admin_client.post(path, {"intended": "20"})
    store_case(FULL, AT + timedelta(seconds=10))
    assert Incident.objects.get().rule == "below-intended"

    for nonsense in ("-1", "many", "9" * 30):
        assert "is unchanged" in admin_client.post(path, {"intended": nonsense}, follow=True).text
    assert Pool.objects.get().intended == 20
    admin_client.post(path, {"intended": ""})
    assert Pool.objects.get().intended is None


def test_a_viewer_cannot_set_the_intended_count(client, django_user_model):
    store_case(FULL)
    client.force_login(django_user_model.objects.create_user("viewer"))
    pk = Pool.objects.get().pk
    assert "Intended count" not in client.get(reverse("pool", args=[pk])).text
    assert client.post(reverse("pool-intended", args=[pk]), {"intended": 3}).status_code == 403


def test_hostile_text_stays_text(admin_client):
    hostile = "</script><img src=x onerror=alert(1)>\"'{{ 7|add:7 }} Łódź"
    snapshot = snapshot_of(SHORT)
    (pool,) = snapshot.pools
    pool.name = pool.status = hostile
    pool.activities = [replace(a, message=a.message + hostile) for a in pool.activities]
    snapshot.activities[pool.group_name] = pool.activities
    pool.launches = [
        replace(x, placement_group=replace(x.placement_group, name=hostile)) for x in pool.launches
    ]
    store(snapshot)
    incident, row = Incident.objects.get(), Pool.objects.get()
    incidents.add_note(incident, hostile, hostile)

    for path in (
        "",
        "findings/",
        "incidents/",
        f"incidents/{incident.pk}/",
        f"pools/{row.pk}/",
        "explain/",
    ):
        page = admin_client.get(f"/{path}", {"q": hostile[9:20], "sort": hostile}).text
        assert "&lt;img src=x onerror=alert(1)&gt;&quot;&#x27;{{ 7|add:7 }} Łódź" in page, path
        assert "<img src=x" not in page, path
        assert not re.search(r"<[^>]* style=|<script>", page), path


@pytest.mark.parametrize(
    "query", ["page=0", "page=x", "sort=--name", "state=odd&source=none", "q=%00", "range=1y"]
)
def test_a_mangled_link_still_opens(admin_client, query):
    store_case(SHORT)
    for path in ("/", "/incidents/", f"/pools/{Pool.objects.get().pk}/"):
        assert "study/workers" in admin_client.get(f"{path}?{query}").text


def grow_fleet(name, pools):
    snapshot = snapshot_of(SHORT)
    (model,) = snapshot.pools
    snapshot.pools = [replace(model, name=f"{name}-{n:03}") for n in range(pools)]
    store(snapshot, name)


def test_search_sorting_and_paging_are_kept_in_the_url(admin_client):
    grow_fleet("big", 55)
    grow_fleet("small", 2)

    def listing(**query):
        response = admin_client.get("/", query)
        return [pool.name for pool in response.context["listing"].page], response.text

    names, page = listing(source="big", sort="-name")
    assert (names[0], len(names)) == ("big-054", 50)
    assert "?source=big&amp;sort=-name&amp;page=2" in page
    assert listing(source="big", sort="-name", page=2)[0][-1] == "big-000"
    assert listing(q="P3DN small-001")[0] == ["small-001"]


def test_query_counts_do_not_grow_with_the_fleet(admin_client):
    def counts():
        pool, incident = Pool.objects.first().pk, Incident.objects.first().pk
        for path in (
            "/",
            "/findings/",
            "/incidents/",
            f"/pools/{pool}/",
            f"/incidents/{incident}/",
        ):
            with CaptureQueriesContext(connection) as queries:
                assert admin_client.get(path).status_code == 200
            yield len(queries)

    grow_fleet("first", 2)
    grow_fleet("second", 2)
    few = list(counts())
    for name in ("third", "fourth", "fifth"):
        grow_fleet(name, 12)
    assert list(counts()) == few


def test_totals_count_an_account_once_and_leave_out_imports_beside_polled_sources(admin_client):
    case = "placement-group-11-of-16"
    store_case(case, name="dump", kind="import")
    assert admin_client.get("/").context["totals"]["nodes"] == 5
    store_case(case, name="prod")
    store_case(case, name="prod-again")
    context = admin_client.get("/").context
    assert (context["totals"]["nodes"], context["idle"].slots) == (5, 5)
