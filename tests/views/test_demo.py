from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from dashboard import demo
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
    assert {row.rule for row in Finding.objects.all() if row.core.location} >= {
        "placement-group-blocks-reservation",
        "type-order-costly",
        "type-not-offered",
        "request-exceeds-node",
        "queue-quota-exceeds-nodes",
        "unknown-option",
        "derived-name-invalid",
        "gang-unfulfillable",
        "nodes-started-in-vain",
        "allocation-strategy-invalid",
        "subnet-fallback",
    }

    paths = [
        *(reverse(name) for name in ("overview", "incidents", "findings", "check", "upload")),
        *(reverse("incident", args=[row.pk]) for row in Incident.objects.all()),
        *(reverse("pool", args=[row.pk]) + "?range=7d" for row in Pool.objects.all()),
    ]
    for path in paths:
        assert "These accounts are made up" in admin_client.get(path).text, path
    # Five slots of study, five of train and three of finetune. Standby slots are not counted.
    assert "$314.71" in admin_client.get("/").text
