"""The checklist, and when it is sent."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity.analysis.readiness import awaits_start, checklist
from capacity.core.coverage import FetchStatus, ResourceType, Status
from capacity.core.pools import Member, NodeSettings, PoolKind, ScheduledAction
from capacity.core.resources import (
    LINUX,
    Image,
    Instance,
    PlacementGroup,
    ReservationPolicy,
    TemplateVersion,
)
from capacity.rules import RULES
from dashboard.models import Readiness, Source
from dashboard.services import alerts, sources
from dashboard.services.reservations import readiness
from tests.support.cases import AT
from tests.support.reserved import (
    ELSEWHERE,
    GPU,
    HERE,
    HOUR,
    MINUTE,
    START,
    THEIRS,
    account,
    block,
    group,
    poll,
    slots,
)
from tests.support.store import snapshot_of
from tests.support.what_if import case_snapshot

BY_RULES = "Nothing else stops the launch"
AUTOSCALED = {"k8s.io/cluster-autoscaler/enabled": "true"}
FOUR_CARDS = TemplateVersion(
    "lt-1", "efa", 1, settings={f"NetworkInterfaces[{n}].InterfaceType": "efa" for n in range(4)}
)


def check(*things, reservation=None, **options):
    snapshot = account(AT, reservation or block(), *things, **options)
    return checklist(RULES, snapshot, snapshot.reservations.get("cr-1") or block())


def faults(*things, **options):
    """The rules often repeat the fault of another line, and count here only when alone."""
    found = {c.title: c.verdict for c in check(*things, **options).checks if c.verdict != "go"}
    return {title: verdict for title, verdict in found.items() if title != BY_RULES} or found


def up(at=START, **sizes):
    return ScheduledAction("up", at, **sizes)


def test_a_ready_pool_is_go_on_every_line():
    assert faults(group()) == {}
    assert check(group()).verdict == "go"


@pytest.mark.parametrize(
    ("change", "word", "verdict"),
    [
        ({"launch": {"instance_type": "p5.48xlarge"}}, "instance type", "no-go"),
        ({"launch": {"market": "on-demand"}}, "market", "no-go"),
        ({"launch": {"platform": "Windows"}}, "Platform", "no-go"),
        ({"launch": {"platform": None}}, "Platform", "unknown"),
        ({"launch": {"placement_group": PlacementGroup("tight")}}, "placement", "no-go"),
        ({"launch": {"policy": ReservationPolicy(True, ("cr-1",))}}, "targets", "no-go"),
        ({"places": [HERE, ELSEWHERE]}, "zone", "no-go"),
        ({"launch": {"architecture": "arm64"}}, "Nothing else", "no-go"),
        ({"scheduled": [up(desired=4), up(START + HOUR, desired=0)]}, "ask for the nodes", "no-go"),
        (
            {"scheduled": [up(desired=4), up(START + HOUR, max_size=2)]},
            "ask for the nodes",
            "no-go",
        ),
        (
            {
                "scheduled": [
                    up(desired=4),
                    up(START + 9 * HOUR, desired=0, recurrence="0 21 * * *"),
                ]
            },
            "ask for the nodes",
            "no-go",
        ),
        (
            {"scheduled": [up(START + n * HOUR, desired=d) for n, d in enumerate((4, 0, 4))]},
            "ask for the nodes",
            "unknown",
        ),
        ({"suspended": {"Launch": "by a person"}}, "suspended", "no-go"),
        ({"suspended": {"ScheduledActions": "by a person"}}, "ask for the nodes", "no-go"),
        ({"scheduled": []}, "ask for the nodes", "no-go"),
        ({"scheduled": [], "tags": AUTOSCALED}, "ask for the nodes", "unknown"),
        ({"scheduled": [up(desired=3)]}, "ask for the nodes", "no-go"),
        ({"scheduled": [up(START + HOUR, desired=4)]}, "ask for the nodes", "no-go"),
        (
            {"scheduled": [up(AT + HOUR, desired=4), up(AT + 2 * HOUR, desired=0)]},
            "ask for the nodes",
            "no-go",
        ),
        (
            {"scheduled": [up(AT + HOUR, desired=4, recurrence="0 * * * *")]},
            "ask for the nodes",
            "unknown",
        ),
    ],
)
def test_one_fault_fails_one_line(change, word, verdict):
    ((title, found),) = faults(group(**change)).items()
    assert word in title
    assert found == verdict


@pytest.mark.parametrize(
    "pools",
    [
        [group(scheduled=[up(min_size=4)])],
        [group(scheduled=[], requested=4)],
        [group(scheduled=[up(AT - MINUTE, desired=4)])],
        [group(max_size=0, scheduled=[up(desired=4, max_size=4)])],
        [group(scheduled=[up(desired=4), up(START + 23 * HOUR, desired=0)])],
        [group(name, max_size=2, scheduled=[up(desired=2)]) for name in "ab"],
        [group(launch={"weight": 8}, unit="units", max_size=32, scheduled=[up(desired=32)])],
    ],
)
def test_other_ways_to_be_ready(pools):
    assert faults(*pools) == {}


@pytest.mark.parametrize(("ends", "failing"), [(START - HOUR, 0), (START + HOUR, 2)])
def test_nodes_that_will_still_run_elsewhere_take_up_room(ends, failing):
    earlier = block(id="cr-0", state="active", starts_at=AT - HOUR, ends_at=ends)
    node = Instance("i-1", GPU, "running", HERE, reservation_id="cr-0")
    members = [Member("i-1", GPU, "InService")]
    pool = group(members=members, instances=[node], requested=1, obtained=1)
    assert len(faults(pool, earlier, node)) == failing


@pytest.mark.parametrize(
    ("change", "addresses", "verdicts"),
    [
        ({}, 3, ["no-go"]),
        ({}, 4, []),
        ({}, None, ["unknown"]),
        ({"launch": {"template": FOUR_CARDS}}, 15, ["no-go"]),
        ({"node": NodeSettings()}, 199, ["unknown"]),
        ({"node": NodeSettings()}, 200, []),
    ],
)
def test_addresses(change, addresses, verdicts):
    assert list(faults(group(**change), addresses=addresses).values()) == verdicts


@pytest.mark.parametrize(
    ("state", "verdict"),
    [("payment-pending", "unknown"), ("payment-failed", "no-go"), ("delayed", "no-go")],
)
def test_payment(state, verdict):
    assert faults(group(), reservation=block(state=state)) == {
        "The reservation is paid and confirmed": verdict
    }


@pytest.mark.parametrize(
    ("pools", "verdict"),
    [
        ([], "no-go"),
        ([group(launch={"policy": ReservationPolicy()})], "no-go"),
        ([group(launch={"policy": ReservationPolicy(), "settings_known": False})], "unknown"),
        ([group(launch={"policy": ReservationPolicy(group_arns=("arn:unread",))})], "unknown"),
        ([group(kind=PoolKind.KARPENTER, launches=[], group_name=None)], "unknown"),
    ],
)
def test_without_a_pool_its_lines_are_not_checked(pools, verdict):
    found = faults(*pools)
    assert found.pop("A pool targets the reservation") == verdict
    assert list(found.values()) == ["unknown"] * 9


@given(
    st.sets(
        st.sampled_from(
            [ResourceType.RESERVATIONS, ResourceType.GROUPS, ResourceType.SCHEDULED_ACTIONS]
        ),
        min_size=1,
    )
)
def test_missing_data_is_neither_go_nor_no_go(denied):
    listed = check(group(), denied=denied)
    assert listed.verdict == "unknown"
    assert [c.title for c in listed.checks] == [c.title for c in check(group()).checks]


@pytest.mark.parametrize(
    ("kind", "until"), [(PoolKind.AUTO_SCALING_GROUP, 30), (PoolKind.EKS_NODE_GROUP, 40)]
)
def test_the_usable_time_ends_at_the_drain(kind, until):
    drain = START + 24 * HOUR - until * MINUTE
    assert f"Usable until {drain:%Y-%m-%d %H:%M}" in check(group(kind=kind)).checks[-1].detail


def test_a_small_maximum_also_holds_desired_down():
    assert [*faults(group(max_size=3))] == [
        "The maximum size is large enough",
        "The pool will ask for the nodes in time",
    ]


def test_an_image_that_is_gone_is_no_go_with_the_rule():
    snapshot = account(AT, block(), group(launch={"image_id": "ami-1", "architecture": "x86_64"}))
    snapshot.images["ami-1"] = Image("ami-1", "x86_64", state="deregistered")
    (line,) = (c for c in checklist(RULES, snapshot, block()).checks if c.verdict != "go")
    assert "(launch-template-invalid): The pool's AMI ami-1 is deregistered" in line.detail


def test_an_open_reservation_takes_in_running_nodes():
    nodes = [Instance(f"i-{n}", GPU, "running", HERE, platform=LINUX) for n in range(4)]
    launch = {"market": "on-demand", "policy": ReservationPolicy()}
    pool = group(launch=launch, instances=nodes, requested=4, obtained=4, scheduled=[])
    future = slots(targeted=False, state="scheduled", starts_at=START)
    assert faults(pool, *nodes, reservation=future) == {}


def karpenter_faults(change=lambda snapshot: None):
    snapshot = case_snapshot("nodeclass-selects-tomorrows-block")
    snapshot.coverage[ResourceType.LAUNCH_EVENTS] = FetchStatus(Status.OK)
    change(snapshot)
    (waiting,) = (r for r in snapshot.reservations.values() if awaits_start(r, snapshot.at))
    return {c.title: c for c in checklist(RULES, snapshot, waiting).checks if c.verdict != "go"}


def test_a_node_pool_that_selects_the_block_lacks_only_its_demand():
    (line,) = karpenter_faults().values()
    assert (line.title, line.verdict) == ("The pool will ask for the nodes in time", "unknown")


def test_a_node_pools_limit_is_its_maximum():
    def limit(snapshot):
        snapshot.kubernetes.node_pools[0].limits["nodes"] = 1

    assert karpenter_faults(limit)["The maximum size is large enough"].verdict == "no-go"


def test_an_ordinary_reservation_that_is_pending_gets_no_list():
    assert not awaits_start(slots(state="pending", starts_at=AT), AT)


@pytest.mark.parametrize(
    ("case", "target"), [("block-not-started", "go"), ("block-nothing-targets", "no-go")]
)
def test_saved_cases(case, target):
    snapshot = snapshot_of(case)
    (waiting,) = (r for r in snapshot.reservations.values() if awaits_start(r, AT))
    listed = checklist(RULES, snapshot, waiting)
    assert listed.checks[1].verdict == target
    assert listed.verdict != "go"  # saved files hold no scheduled actions


@pytest.fixture
def sent(db, slack, clock):
    """Polls, and returns the headlines of the go/no-go messages that the poll brought."""

    def after(at, *things, **options):
        clock.now, before = at, len(slack.titles())
        poll(at, *things, **options)
        while alerts.deliver_due():
            pass
        return [t.partition(": cr-1 (")[0] for t in slack.titles()[before:] if ": cr-1 (" in t]

    return after


def test_a_failing_check_that_was_stored_under_its_old_title_is_the_same_check(sent):
    assert sent(AT, block(), group(max_size=2)) == ["No-go"]
    Readiness.objects.update(failing=["The maximum size suffices", "Something will raise desired"])
    assert sent(AT + HOUR, block(), group(max_size=2)) == []
    assert sent(AT + 2 * HOUR, block(), group()) == ["Go"]


def test_each_message_is_sent_once(sent):
    ready, small = group(), group(max_size=2)
    running = (block(state="active", free=1), group(requested=3, obtained=3))
    assert sent(AT, block(), ready) == []
    assert sent(AT + HOUR, block(), small) == ["No-go"]
    assert sent(AT + 2 * HOUR, block(), small) == []
    assert sent(AT + 3 * HOUR, block(), small, denied=[ResourceType.GROUPS]) == []
    assert sent(AT + 4 * HOUR, block(), small) == []
    assert sent(AT + 5 * HOUR, block(), ready) == ["Go"]
    assert sent(AT + 6 * HOUR, block(), ready) == []
    assert sent(START - 24 * HOUR, block(), ready) == ["Go"]
    assert sent(START - 23 * HOUR, block(), ready) == []
    assert sent(START - 22 * HOUR, block(), small) == ["No-go"]
    assert sent(START - HOUR, block(), ready) == ["Go"]
    assert sent(START - MINUTE, block(), ready) == []
    assert sent(START + 14 * MINUTE, *running) == []
    assert sent(START + 15 * MINUTE, *running) == ["3 of 4 slots in use"]
    assert sent(START + 16 * MINUTE, *running) == []
    assert sent(START + HOUR, *running, denied=[ResourceType.RESERVATIONS]) == []
    assert sent(START + 7 * HOUR, *running) == []
    assert not Readiness.objects.exists()


def test_a_notice_and_a_turn_at_once_make_one_message_with_every_line(sent, slack):
    assert sent(START - 30 * MINUTE, block(), group(max_size=2)) == ["No-go"]
    text = str(slack.accepted["default"][-1])
    assert all(line.title in text for line in check(group()).checks)


def test_notices_still_go_out_when_aws_cannot_be_read(sent):
    sent(AT, block(), group())
    blind = {"denied": [ResourceType.RESERVATIONS, ResourceType.GROUPS]}
    assert sent(START - HOUR, **blind) == ["Not all checked"]
    assert sent(START + 15 * MINUTE, **blind) == ["Slots in use unknown"]
    assert sent(START + 20 * MINUTE, block(state="active")) == ["4 of 4 slots in use"]


def test_a_notice_that_could_not_be_checked_is_followed_by_a_go(sent):
    sent(AT, block(), group())
    blind = {"denied": [ResourceType.RESERVATIONS]}
    assert sent(START - HOUR, block(), group(), **blind) == ["Not all checked"]
    assert sent(START - 59 * MINUTE, block(), group()) == ["Go"]
    assert sent(START - 58 * MINUTE, block(), group(), **blind) == []
    assert sent(START - 57 * MINUTE, block(), group()) == []


def test_a_no_go_is_taken_back_between_two_notices(sent, slack):
    assert sent(START - 20 * HOUR, block(), group(max_size=2)) == ["No-go"]
    assert sent(START - 19 * HOUR, block(), group()) == ["Go"]
    assert "The earlier no-go no longer holds." in str(slack.accepted["default"][-1])
    assert sent(START - 18 * HOUR, block(), group()) == []


def test_a_block_that_was_first_seen_running_or_is_standby_sends_nothing(sent):
    assert sent(START - HOUR, block(standby=True)) == []
    assert sent(START + 20 * MINUTE, block(id="cr-2", state="active")) == []
    assert not Readiness.objects.filter(aws_id="cr-2").exists()


def test_a_shared_block_is_judged_where_its_pool_is(sent):
    sources.scope_for("theirs", "us-east-1", Source.Kind.AWS, THEIRS)
    at = START - 2 * HOUR
    assert sent(at, block()) == []
    assert sent(at, block(), group(), id=THEIRS) == ["Go"]
    assert sent(at + MINUTE, block()) == []
    assert sent(at + MINUTE, block(), id=THEIRS) == []
    assert sent(at + 2 * MINUTE, block()) == ["No-go"]


def test_another_teams_block_raises_no_alarm(sent):
    assert sent(START - HOUR, replace(block(), owner=THEIRS)) == []


def test_an_old_list_is_no_go_ahead(db):
    poll(AT, block(), group())
    verdicts = [readiness.standings(["cr-1"], now)["cr-1"].checklist.verdict for now in (AT, START)]
    assert verdicts == ["go", "unknown"]
