"""Organizations and enabled regions, over many polls of the replay server."""

import json

import pytest

from dashboard.models import Channel, Delivery, Incident, Scope, Source
from dashboard.services import sources
from dashboard.services.sources import source_files
from tests.support.organization import (
    FOURTH,
    MANAGEMENT,
    SECOND,
    THIRD,
    open_incidents,
    poll_round,
    serve,
)
from tests.support.roles import words

EAST, WEST = "us-east-1", "us-west-2"
BOTH = [("acme/team-1111", EAST), ("acme/team-2222", EAST)]


def add_acme(regions=("all",), **options):
    return sources.add("acme", regions, organization=True, role_name="nodegap-read", **options)


@pytest.fixture
def acme(replay, tmp_path, slack):
    serve(replay, tmp_path, MANAGEMENT, SECOND)
    source = add_acme()
    poll_round()
    assert open_incidents() == BOTH
    return source


def test_an_account_without_the_role_is_named_and_read_once_it_has_it(replay, tmp_path, operator):
    serve(replay, tmp_path, MANAGEMENT, SECOND, THIRD, deny_roles=[THIRD], page_size=2)
    source = add_acme(external_id="shared-word")
    poll_round()
    assert open_incidents() == BOTH
    assumed = [args for action, args in replay.requests if action == "sts:AssumeRole"]
    assert {args["ExternalId"] for args in assumed} == {"shared-word"}
    for path in ("/coverage/", f"/sources/{source.pk}/"):
        page = words(operator.get(path))
        assert f"Denied acme/team-3333 (account {THIRD})" in page
        assert f"arn:aws:iam::{THIRD}:role/nodegap-read is missing" in page
    assert "acme/team-3333 in all regions cannot be read" in words(operator.get("/"))

    replay.configure(deny_roles=[])
    poll_round()
    assert open_incidents() == [*BOTH, ("acme/team-3333", EAST)]
    assert "What to fix" not in words(operator.get("/coverage/"))


def test_an_account_without_the_role_stops_no_heartbeat_and_its_alert_ends_when_it_leaves(
    replay, tmp_path, slack, settings, operator
):
    settings.HEARTBEAT_URL = slack.hook("heartbeat")
    serve(replay, tmp_path, MANAGEMENT, THIRD, deny_roles=[THIRD])
    add_acme()
    poll_round()
    assert ("heartbeat", None) in slack.requests
    listed = operator.get("/api/v1/sources").json()["items"]
    assert [(row["organization"], row["regions"]) for row in listed] == [
        *((None, ["all"]), ("acme", [EAST]), ("acme", []))
    ]
    replay.configure(account_states={THIRD: None})
    poll_round(), poll_round()
    assert slack.titles()[2:] == ["No longer watched: acme/team-3333"]


def test_the_management_account_is_read_without_the_role_that_no_stack_set_gives_it(
    replay, tmp_path
):
    serve(replay, tmp_path, MANAGEMENT, SECOND, deny_roles=[MANAGEMENT])
    add_acme(external_id="shared-word")
    poll_round()
    assert open_incidents() == BOTH
    replay.requests.clear()
    poll_round()
    assert MANAGEMENT not in json.dumps([a for call, a in replay.requests if "Assume" in call])


@pytest.mark.parametrize(
    ("state", "reason"),
    [(None, f"Account {SECOND} left the Organization."), ("SUSPENDED", "as suspended.")],
)
def test_an_account_that_goes_is_ended_truthfully_and_may_return(
    acme, replay, slack, state, reason
):
    replay.configure(account_states={SECOND: state})
    poll_round(), poll_round()
    assert open_incidents() == BOTH[:1]
    ended = Incident.objects.get(account_id=SECOND)
    assert (ended.ending, reason in ended.events.last().text) == ("unwatched", True)
    assert [title.partition(":")[0] for title in slack.titles()[2:]] == ["No longer watched"]
    assert reason in json.dumps(slack.accepted["default"][-1])

    replay.configure(account_states={SECOND: "PENDING_CLOSURE"})  # such an account still runs
    poll_round()
    assert open_incidents() == BOTH
    assert Source.with_removed.count() == 3


@pytest.mark.parametrize(
    "fault",
    [
        {"deny": ["ListAccounts"]},
        {"fail_later_pages": ["ListAccounts"], "page_size": 1},
        {"intercept": ["ListAccounts"]},
        {"account_states": {MANAGEMENT: None, SECOND: None}},
    ],
    ids=["denied", "cut short", "a proxy's page", "empty"],
)
def test_a_failed_listing_ends_nothing_and_is_told(acme, replay, operator, fault):
    replay.configure(**fault)
    poll_round(), poll_round()
    assert open_incidents() == BOTH
    assert "Not read: the list of accounts" in words(operator.get("/coverage/"))
    replay.configure(**{setting: {} for setting in fault})
    poll_round()
    kinds = Delivery.objects.order_by("pk").values_list("kind", flat=True)
    assert list(kinds[2:]) == ["source-unreadable", "source-readable"]


def test_an_account_that_one_list_misses_is_kept(acme, replay):
    reply = replay.reply

    def missing_once(key_id, region, operation, args):
        answer = reply(key_id, region, operation, args)
        if operation.name == "ListAccounts":
            replay.configure(account_states={})
        return answer

    replay.configure(account_states={SECOND: None})
    replay.reply = missing_once
    poll_round()
    assert (open_incidents(), Incident.objects.count()) == (BOTH, 2)


def test_credentials_of_another_organization_end_nothing(acme, replay, tmp_path):
    serve(replay, tmp_path, FOURTH)
    poll_round()
    assert [member.account_id for member in acme.members.all()] == [MANAGEMENT, SECOND]


def test_each_account_is_polled_in_the_wanted_regions_that_it_has_enabled(replay, tmp_path):
    cape = "af-south-1"
    serve(replay, tmp_path, MANAGEMENT, (MANAGEMENT, WEST), SECOND, (SECOND, cape))
    add_acme([cape, EAST])
    poll_round()
    assert open_incidents() == [BOTH[0], ("acme/team-2222", cape), BOTH[1]]

    add_acme([cape, WEST], replace=True)
    poll_round()
    assert open_incidents() == [("acme/team-1111", WEST), ("acme/team-2222", cape)]
    said = Incident.objects.get(account_id=SECOND, region=EAST).events.last().text
    assert said.startswith("us-east-1 was dropped from the source")


def test_all_regions_of_one_account_follow_what_it_enables(replay, tmp_path):
    serve(replay, tmp_path, MANAGEMENT, (MANAGEMENT, WEST))
    sources.add("prod", ["all"])
    poll_round()
    replay.configure(fail=["DescribeRegions"])
    poll_round()
    assert open_incidents() == [("prod", EAST), ("prod", WEST)]
    assert Scope.objects.count() == 2

    serve(replay, tmp_path, MANAGEMENT, fail=[])
    poll_round()
    assert open_incidents() == [("prod", EAST)]
    assert "us-west-2 is not enabled" in Incident.objects.get(region=WEST).events.last().text


def test_a_role_that_cannot_list_regions_still_works(replay, tmp_path, slack, operator):
    serve(replay, tmp_path, MANAGEMENT, SECOND, deny=["DescribeRegions"])
    add_acme([EAST])
    poll_round()
    assert (open_incidents(), len(slack.titles())) == (BOTH, 2)
    assert "Allow ec2:DescribeRegions" in words(operator.get("/coverage/"))

    sources.add("prod", ["all"], role_arn=f"arn:aws:iam::{THIRD}:role/read")
    poll_round()
    assert Scope.objects.filter(source__name="prod", outcome="whole").count() == 17


def test_a_removed_account_stays_removed_and_a_removed_organization_takes_the_rest(acme):
    sources.remove(acme.members.get(account_id=SECOND))
    poll_round()
    assert open_incidents() == BOTH[:1]
    sources.remove(Source.objects.get(name="acme"))
    poll_round()
    assert (open_incidents(), Source.objects.count(), Scope.with_listings.count()) == ([], 0, 0)
    add_acme()
    poll_round()
    assert open_incidents() == BOTH


def test_a_route_that_names_the_organization_covers_its_accounts(replay, tmp_path, slack):
    serve(replay, tmp_path, MANAGEMENT, SECOND, THIRD, deny_roles=[THIRD])
    kind = "slack-webhook"
    Channel.objects.create(name="org", kind=kind, secret=slack.hook("org"), sources="acme")
    add_acme()
    poll_round()
    assert len(slack.titles("org")) == len(slack.titles()) == 3


def test_the_file_and_the_form_add_an_organization(replay, tmp_path, operator):
    serve(replay, tmp_path, MANAGEMENT, SECOND, THIRD)
    (tmp_path / "sources.yaml").write_text(
        "- {name: acme, regions: all, organization: true, role_name: nodegap-read,"
        f" excluded_accounts: [{THIRD}]}}"
    )
    (source,) = source_files.add_all(tmp_path / "sources.yaml")
    poll_round()
    assert open_incidents() == BOTH
    edit = f"/sources/{source.pk}/edit/"
    assert operator.get(f"/sources/{source.members.first().pk}/edit/").url == edit
    typed = {"regions": "all", "role_name": "nodegap-read", "account_id": MANAGEMENT}
    assert operator.post(edit, typed).status_code == 302
    poll_round()
    assert len(open_incidents()) == 3

    member = {"role_arn": f"arn:aws:iam::{SECOND}:role/r", "account_id": ""}
    refused = operator.post("/sources/new/", typed | member | {"name": "b", "organization": "on"})
    assert f"Account {SECOND} could not list the Organization" in words(refused)


@pytest.mark.parametrize(
    ("regions", "options", "message"),
    [
        (["us-esat-1"], {}, "Did you mean .*us-east-1"),
        (["us-east-9"], {}, "not a region"),
        (["all", EAST], {}, "not both"),
        ([EAST], {"organization": True}, "name of the role"),
        ([EAST], {"organization": True, "role_name": "arn:aws:iam::1:role/r"}, "name of the role"),
        ([EAST], {"role_name": "r"}, "Only an Organization"),
        ([EAST], {"organization": True, "role_name": "r", "ray_url": "http://a"}, "one account"),
    ],
)
def test_wrong_settings_are_refused(regions, options, message):
    with pytest.raises(sources.SourceError, match=message):
        sources.add("acme", regions, **options)
