from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard import demo, examples
from dashboard.models import Finding, Incident, ObservedSpan, Pool, Reservation, Scope

pytestmark = pytest.mark.django_db


def test_the_demo_tells_its_whole_story_and_stays_fresh(admin_client, settings):
    settings.DEMO = True
    now = timezone.now()
    demo.build(now - timedelta(minutes=10))
    causes = dict(Incident.objects.filter(state="open").values_list("subject", "rule"))
    demo.advance(now)

    assert dict(Incident.objects.filter(state="open").values_list("subject", "rule")) == causes
    assert not any(scope.is_stale(now) for scope in Scope.objects.all())
    assert Incident.objects.get(subject="study/workers").usd_per_hour == 156.06
    assert causes["study/workers"] == "placement-group-blocks-reservation"
    karpenter = Incident.objects.get(subject="train/gpu")
    assert (karpenter.obtained, karpenter.requested, karpenter.usd_per_hour) == (11, 16, 109.79)
    assert karpenter.rule == "placement-group-blocks-reservation"
    assert {"quota-exceeded", "subnet-exhausted", "reservation-not-targeted"} <= {*causes.values()}
    assert Incident.objects.get(state="resolved").rule == "insufficient-capacity"
    assert Pool.objects.filter(health="healthy").count() >= 5
    assert ObservedSpan.objects.filter(scope__source__name="research", of="pools").count() == 2
    assert {r.state for r in Reservation.objects.all()} == {"active", "expired", "scheduled"}
    assert Reservation.objects.filter(shared=True).count() == 1
    assert not any(row.core.location for row in Finding.objects.all())  # no source polls files

    paths = [
        *(reverse(name) for name in ("overview", "incidents", "findings", "check", "upload")),
        *(reverse("incident", args=[row.pk]) for row in Incident.objects.all()),
        *(reverse("pool", args=[row.pk]) + "?range=7d" for row in Pool.objects.all()),
    ]
    for path in paths:
        assert "These accounts are made up" in admin_client.get(path).text, path
    # Five slots of study, five of train and three of finetune. Standby slots are not counted.
    assert "$314.71" in admin_client.get("/").text


def test_each_example_shows_the_fault_that_its_link_names(admin_client):
    faults = {
        "eksctl": "placement-group-blocks-reservation",
        "terraform": "type-order-costly",
        "kubernetes": "request-exceeds-node",
        "ray": "gang-unfulfillable",
        "parallelcluster": "allocation-strategy-invalid",
        "cloudformation": "derived-name-invalid",
    }
    assert faults.keys() == examples.TITLES.keys()
    for name, rule in faults.items():
        answer = admin_client.get("/check/", {"example": name})
        assert answer.context["findings"][0][0].rule == rule
        assert f'href="?example={name}"' in answer.text
    assert "example-files" not in admin_client.get("/check/", {"example": "../demo"}).text
