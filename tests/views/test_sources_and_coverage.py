"""The sources and coverage pages, against the replay server."""

import re
import shutil
from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from capacity.collect.aws.discovery import ALWAYS_ENABLED
from capacity.core.coverage import ResourceType
from dashboard.models import AuditEntry, Scope, Source
from dashboard.services import sources
from dashboard.services.polling import poller
from tests.support.cases import case_input
from tests.support.polls import ACCOUNT, BROKEN, quick_retries  # noqa: F401
from tests.support.roles import operator, viewer, words  # noqa: F401
from tests.support.store import store_case

# ruff: noqa: F811
pytestmark = pytest.mark.django_db
SECOND, THIRD = "444455556666", "777788889999"
FORM = {"name": "prod", "regions": "us-east-1, eu-west-1"}


def role(account):
    return f"arn:aws:iam::{account}:role/nodegap-read"


def poll_all():
    for scope in Scope.objects.all():
        poller.poll(scope.pk, even_if_not_due=True)


def states(client):
    return {row["source"]: row["state"] for row in client.get("/api/v1/coverage").json()["items"]}


def copy_as(account, folder):
    """The same account under another id, but for the reservation, which is now a shared one."""
    shutil.copytree(case_input(BROKEN), folder / account)
    for path in (folder / account).glob("*.json"):
        if '"CapacityReservations"' not in (text := path.read_text()):
            path.write_text(text.replace(ACCOUNT, account))
    return folder / account


@pytest.fixture
def prod(replay):
    replay.show(BROKEN)
    return sources.add("prod", ["us-east-1"])


def test_one_unreadable_account_of_three_is_named_and_costs_only_itself(replay, viewer, tmp_path):
    others = [copy_as(account, tmp_path) for account in (SECOND, THIRD)]
    replay.configure(folders=[case_input(BROKEN), *others], deny_accounts=[THIRD])
    for name, account in (("borrower", SECOND), ("owner", ACCOUNT), ("walled", THIRD)):
        sources.add(name, ["us-east-1"], role_arn=role(account), external_id="secret-id")
    poll_all()

    assert states(viewer) == {"borrower": "fresh", "owner": "fresh", "walled": "denied"}
    page = words(viewer.get("/coverage/"))
    assert "Fresh data from 2 of 3" in page
    assert re.search("What to fix Denied walled in us-east-1 .* Allow sts:AssumeRole", page)
    assert re.findall(r"(\w+) us-east-1\d+ (\w+)", page) == [
        *(("walled", "Denied"), ("borrower", "Fresh"), ("owner", "Fresh"))
    ]
    assert "owner us-east-1" not in words(viewer.get("/coverage/?state=denied"))

    (once,) = viewer.get("/api/v1/reservations").json()["items"]
    assert (once["source"], once["shared"]) == ("owner", False)
    (lent,) = viewer.get("/api/v1/reservations?source=borrower").json()["items"]
    assert (lent["reservation_id"], lent["shared"]) == (once["reservation_id"], True)
    walled = reverse("source-page", args=[Source.objects.get(name="walled").pk])
    assert not [
        p for p in ("/sources/", walled, "/api/v1/sources") if "secret-id" in viewer.get(p).text
    ]


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize(
    ("fault", "state", "advice"),
    [
        ({"deny": ["DescribeSubnets"]}, "denied", "Allow ec2:DescribeSubnets."),
        ({"expire_after": 0}, "expired", "export AWS_ACCESS_KEY_ID="),
        ({"throttle_every": 1}, "throttled", "AWS is limiting"),
        ({"fail": ["DescribeInstances"]}, "failed", "Could not finish ec2:DescribeInstances."),
        ({"deny": ["GetProducts"]}, "fresh", "Optional data: Prices. Allow pricing:GetProducts."),
    ],
)
def test_each_fault_comes_with_what_to_do(replay, prod, viewer, fault, state, advice):
    replay.configure(**fault)
    poll_all()
    assert states(viewer) == {"prod": state}
    detail = reverse("coverage-scope", args=[prod.scopes.get().pk])
    for path in ("/coverage/", detail, reverse("source-page", args=[prod.pk])):
        assert advice in words(viewer.get(path))


def test_a_kind_that_is_lost_keeps_its_true_age(viewer):
    store_case(BROKEN, timezone.now() - timedelta(hours=3))
    scope = store_case(BROKEN, timezone.now(), denied=[ResourceType.SUBNETS])
    page = words(viewer.get(reverse("coverage-scope", args=[scope.pk])))
    assert "Subnets Denied 3 h ago" in page
    assert re.search(r"Instances Fresh \d+ s ago", page)


def test_nothing_stays_fresh_or_waiting_once_polling_stops(viewer):
    store_case(BROKEN, timezone.now() - timedelta(minutes=10))
    sources.add("new", ["us-east-1"])
    assert states(viewer) == {"prod": "stale", "new": "waiting"}
    Scope.objects.update(created_at=timezone.now() - timedelta(minutes=10))
    assert states(viewer) == {"prod": "stale", "new": "stale"}
    assert "1 more have not been polled lately" in words(viewer.get("/coverage/"))


@pytest.mark.parametrize("path", ["/coverage/", "/sources/", "/api/v1/coverage", "/metrics"])
def test_fifty_regions_cost_no_more_queries_than_one(viewer, path):
    def queries():
        with CaptureQueriesContext(connection) as made:
            assert viewer.get(path).status_code == 200
        return len(made)

    store_case(BROKEN, timezone.now())
    few = queries()
    for number in range(10):
        sources.add(f"team-{number}", ALWAYS_ENABLED[:5])
    assert queries() == few


def test_with_no_source_the_page_says_what_to_do(operator, viewer):
    assert "Add a source by profile or role" in words(operator.get("/sources/"))
    assert "Ask an operator" in words(viewer.get("/sources/"))
    assert "ec2:DescribeCapacityReservations" in words(viewer.get("/sources/"))


def test_saving_verifies_the_account_and_is_recorded(replay, operator):
    replay.show(BROKEN)
    page = operator.post("/sources/new/", FORM, follow=True)
    assert f"lead to account {ACCOUNT}" in words(page)
    assert Source.objects.get().account_id == ACCOUNT
    assert {scope.region for scope in Scope.objects.all()} == {"us-east-1", "eu-west-1"}
    assert "operator Added source produs-east-1, eu-west-1" in words(operator.get("/changes/"))


def test_another_account_is_saved_only_on_purpose(replay, operator):
    replay.show(BROKEN)
    form = FORM | {"account_id": SECOND}
    page = words(operator.post("/sources/new/", form))
    assert f"{ACCOUNT}, not {SECOND}" in page
    assert "Save without verifying" in page
    assert not Source.with_removed.exists()

    operator.post("/sources/new/", form | {"unverified": ""})
    verify = reverse("source-verify", args=[Source.objects.get().pk])
    assert f"{ACCOUNT}, not {SECOND}" in words(operator.post(verify, follow=True))


@pytest.mark.parametrize(
    ("wrong", "reason"),
    [
        ({"name": "prod"}, "already a source"),
        ({"regions": "<b>virginia</b>"}, "'<b>virginia</b>' is not a region"),
        ({"regions": ","}, "at least one region"),
        ({"role_arn": "admin"}, "ARN looks like"),
        ({"profile": "missing"}, "missing"),
    ],
)
def test_bad_input_is_named_and_kept_in_the_form(replay, prod, operator, wrong, reason):
    page = operator.post("/sources/new/", {"name": "new", "regions": "eu-west-1"} | wrong)
    assert reason in str(page.context["form"].non_field_errors()[0])
    assert "<b>" not in page.text
    assert (Scope.objects.get().region, replay.calls.total()) == ("us-east-1", 0)


def test_editing_keeps_the_name_and_the_paths_on_the_server(replay, operator):
    replay.show(BROKEN)
    source = sources.add("prod", ["us-east-1"], kubeconfig="/etc/nodegap/kubeconfig")
    form = {"name": "other", "regions": "eu-west-1", "kubernetes": "on", "kubeconfig": "/other"}
    operator.post(reverse("source-edit", args=[source.pk]), form)
    assert list(Source.objects.values_list("name", "kubeconfig")) == [
        ("prod", "/etc/nodegap/kubeconfig")
    ]
    assert Scope.objects.get().region == "eu-west-1"
    assert AuditEntry.objects.get().detail == "regions"


def test_poll_now_then_remove(prod, operator):
    poll_all()
    scope = prod.scopes.get()
    assert poller.poll(scope.pk) is None
    operator.post(reverse("source-poll", args=[prod.pk]))
    assert poller.poll(scope.pk)
    assert words(operator.get(reverse("source-page", args=[prod.pk]))).count("Complete") == 2

    operator.post(reverse("source-remove", args=[prod.pk]))
    assert "No account is watched yet" in words(operator.get("/coverage/"))


def test_the_demo_needs_no_sign_in_and_adds_no_account(replay, client, settings):
    settings.DEMO = True
    assert "demo reads nothing" in words(client.post("/sources/new/", FORM))
    assert client.get("/sources/").status_code == client.get("/metrics").status_code == 200
    assert not (replay.calls or Source.objects.exists())
