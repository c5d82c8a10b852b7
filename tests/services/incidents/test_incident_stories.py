"""Incidents over many polls, through the real reader, rules and store."""

from dataclasses import replace
from datetime import timedelta

import pytest

from capacity.analysis.health import POOL_DATA
from capacity.core.coverage import ResourceType
from dashboard.models import Incident, OwnRate, Pool
from dashboard.services import incidents, sources
from dashboard.services.incidents import impact
from dashboard.services.maintenance import retention
from dashboard.services.polling import storing
from tests.support.cases import AT
from tests.support.polls import BROKEN, HEALTHY
from tests.support.store import snapshot_of, store_case

pytestmark = pytest.mark.django_db
CAUSE = "placement-group-blocks-reservation"


def minute(number):
    return AT + timedelta(minutes=number)


def polls(case, *minutes, denied=(), change=None):
    for number in minutes:
        snapshot = snapshot_of(case, minute(number), denied)
        if change:
            change(snapshot)
        scope = sources.scope_for("prod", "us-east-1", "aws")
        storing.store_snapshot(scope, snapshot)
    return scope


def request(count):
    def change(snapshot):
        snapshot.pools[0].requested = count

    return change


def delete_all(snapshot):
    snapshot.pools, snapshot.reservations, snapshot.instances = [], {}, {}


def timeline():
    """Without changes and their results, which test_following_fixes has."""
    events = Incident.objects.get().events.exclude(kind__in=["changed", "fix-worked"])
    return [event.kind for event in events]


@pytest.fixture
def at_once(settings):
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0


def test_an_error_must_hold_and_then_stay_gone():
    polls(BROKEN, 0, 1)
    assert not Incident.objects.exists()
    polls(BROKEN, 2)
    polls(HEALTHY, 3, 7)
    assert Incident.objects.get().is_open
    polls(HEALTHY, 8)
    incident = Incident.objects.get()
    assert (incident.ending, incident.clear_since) == ("recovered", minute(3))
    assert (incident.requested, incident.reserved, incident.obtained) == (16, 16, 11)
    assert timeline() == ["opened", "resolved"]


def test_a_blip_opens_nothing():
    for number, case in enumerate([BROKEN, HEALTHY] * 3):
        polls(case, number)
    assert not Incident.objects.exists()


def test_a_denied_poll_does_not_restart_the_pending_time():
    polls(BROKEN, 0)
    polls(BROKEN, 1, denied=POOL_DATA)
    polls(BROKEN, 2)
    assert timeline() == ["opened"]


@pytest.mark.parametrize(
    "kind",
    [
        *POOL_DATA,
        ResourceType.LAUNCH_TEMPLATES,
        ResourceType.NODE_GROUPS,
        ResourceType.IMAGES,
        ResourceType.SUBNETS,
    ],
)
def test_missing_data_neither_resolves_nor_blurs_the_cause(at_once, kind):
    polls(BROKEN, 0)
    polls(BROKEN, 1, denied=[kind])
    polls(HEALTHY, 2, 3, denied=[kind])
    incident = Incident.objects.get()
    assert (incident.state, incident.rule, incident.confidence) == ("open", CAUSE, "likely")
    assert incident.frozen_since
    polls(HEALTHY, 4)
    assert timeline() == ["opened", "frozen", "resumed", "resolved"]


def test_a_vague_cause_gives_way_to_a_known_one(at_once):
    polls(BROKEN, 0, denied=[ResourceType.RESERVATIONS])
    assert Incident.objects.get().rule == "unexplained-shortfall"
    polls(BROKEN, 1)
    assert (Incident.objects.get().rule, timeline()) == (CAUSE, ["opened", "cause-changed"])


def test_a_lowered_request_is_no_recovery(at_once):
    polls(BROKEN, 0)
    polls(BROKEN, 1, change=request(11))
    assert Incident.objects.get().ending == "request-lowered"


def test_scaling_in_after_the_nodes_came_is_a_recovery():
    polls(BROKEN, 0, 2)
    polls(HEALTHY, 3)
    polls(BROKEN, 5, 8, change=request(11))
    assert Incident.objects.get().ending == "recovered"


def test_one_missing_sighting_is_no_deletion(at_once):
    polls(BROKEN, 0)
    polls(BROKEN, 1, change=delete_all)
    assert Pool.objects.current().get().health == "unknown"
    polls(BROKEN, 2)
    polls(BROKEN, 3, change=delete_all)
    assert timeline() == ["opened"]
    scope = polls(BROKEN, 4, change=delete_all)
    assert Incident.objects.get().ending == "resource-deleted"
    assert not Pool.objects.current().exists()
    assert scope.reservations.get().gone_at == minute(4)


def test_a_relapse_reopens_within_half_an_hour(at_once):
    polls(BROKEN, 0)
    incidents.acknowledge(Incident.objects.get(), "ops")
    polls(HEALTHY, 1)
    polls(BROKEN, 31)
    incident = Incident.objects.get()
    assert (incident.state, incident.ending, incident.acknowledged_at) == ("open", "", None)
    assert incident.events.filter(kind="reopened").count() == 1
    polls(HEALTHY, 32)
    polls(BROKEN, 63)
    assert [i.started_at >= minute(32) for i in Incident.objects.order_by("id")] == [False, True]


def test_growth_is_noted_once(at_once):
    polls(BROKEN, 0)
    polls(BROKEN, 1, 2, change=request(30))
    assert timeline() == ["opened", "gap-grew"]


def test_the_totals_leave_out_unobserved_time(at_once):
    polls(BROKEN, 0, 3, 6)
    polls(BROKEN, 7, denied=POOL_DATA)
    polls(BROKEN, 10, 12, 72)  # and nobody looked from 12 to 72
    polls(HEALTHY, 76)
    incident = Incident.objects.get()
    found = impact.of(incident, minute(500))
    reconstructed = (AT - incident.started_at) / timedelta(hours=1)
    assert found.unobserved == [(minute(6), minute(10)), (minute(12), minute(72))]
    assert found.node_hours == pytest.approx(5 * (reconstructed + 12 / 60))
    assert found.gpu_hours == pytest.approx(8 * found.node_hours)
    assert found.usd == pytest.approx(156.06 * (reconstructed + 12 / 60), abs=0.01)
    assert not found.usd_complete


def test_an_open_incident_stops_counting_when_polls_stop(at_once):
    polls(BROKEN, 0, 4)
    then, later = (impact.of(Incident.objects.get(), minute(n)) for n in (4, 600))
    assert (then.usd_complete, later.usd_complete) == (True, False)
    assert (later.unobserved, later.usd) == ([(minute(4), minute(600))], then.usd)


def test_evidence_outlives_its_resources_and_pruning(at_once):
    polls(BROKEN, 0, 1)
    scope = polls(BROKEN, 2, 3, change=delete_all)
    before = impact.of(Incident.objects.get(), minute(9))
    retention.prune(AT + timedelta(days=400))
    assert not any(rows.exists() for rows in (scope.pools, scope.activities, scope.runs))
    incident = Incident.objects.get()
    assert (incident.finding.rule, incident.core_reservation.total) == (CAUSE, 16)
    assert incident.failed_launches and incident.ruled_out
    assert impact.of(incident, minute(9)) == before


def test_an_operators_intended_count_opens_and_ends_an_incident(at_once):
    polls(HEALTHY, 0)
    Pool.objects.update(intended=20)
    polls(HEALTHY, 1)
    assert (Incident.objects.get().rule, Pool.objects.get().nodes_missing) == ("below-intended", 4)
    Pool.objects.update(intended=16)
    polls(HEALTHY, 2)
    assert Incident.objects.get().ending == "request-lowered"


def test_a_group_that_gains_its_eks_name_keeps_its_incident(at_once):
    def unnamed(snapshot):
        snapshot.pools[0] = replace(snapshot.pools[0], name=snapshot.pools[0].group_name)

    polls(BROKEN, 0, denied=[ResourceType.NODE_GROUPS], change=unnamed)
    polls(BROKEN, 1)
    polls(BROKEN, 2, denied=[ResourceType.NODE_GROUPS], change=unnamed)
    assert (Incident.objects.get().subject, Pool.objects.get().name) == ("study/workers",) * 2


def test_removing_a_source_ends_its_incidents_without_calling_them_recovered(at_once):
    sources.remove(store_case(BROKEN).source)
    assert Incident.objects.get().ending == "unwatched"
    assert not Pool.objects.current().exists()


def cost_until(number):
    return impact.of(Incident.objects.get(), minute(number)).usd


def test_a_new_rate_prices_the_whole_incident(settings):
    settings.PENDING_SECONDS = 0
    polls(BROKEN, 0, 1)
    at_list_price = cost_until(2)
    OwnRate.objects.create(subject="p3dn.24xlarge", usd=10)
    polls(BROKEN, 2)
    assert cost_until(2) == pytest.approx(at_list_price * 10 / 31.212, abs=0.01)


def test_hours_before_the_cause_was_known_are_priced_once_it_is(settings):
    settings.PENDING_SECONDS = 0
    polls(BROKEN, 0, denied=[ResourceType.RESERVATIONS])
    assert cost_until(0) is None
    polls(BROKEN, 1)
    assert cost_until(1) == pytest.approx(3 * 156.06, rel=0.02)


def test_time_before_the_first_poll_is_priced_as_the_slots_stand_and_says_so(settings):
    settings.PENDING_SECONDS = 0
    polls("targeted-reservation-never-named", 0)
    total = impact.of(Incident.objects.get(), minute(0))
    assert total.usd == pytest.approx(87.83 * (total.duration / timedelta(hours=1)), rel=0.01)
    assert total.usd_assumed


def test_a_pool_is_not_called_healthy_while_its_incident_cannot_be_ended(settings):
    settings.PENDING_SECONDS = 0
    polls(BROKEN, 0)
    polls(HEALTHY, 1, denied=[ResourceType.PLACEMENT_GROUPS])
    assert (Incident.objects.get().state, Pool.objects.get().health) == ("open", "unknown")
