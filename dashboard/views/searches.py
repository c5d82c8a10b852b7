"""Searches for words that a list shows and its rows do not hold as text."""

from __future__ import annotations

from collections.abc import Mapping

from django.db.models import Exists, F, OuterRef, Q, TextField
from django.db.models.functions import Cast, Concat

from capacity.rules import RULES
from dashboard.models import Pool, Reservation, Scope
from dashboard.views.listing import Search

SOURCE = ("scope__source__name", "scope__source__account_id", "scope__region")


def labels(field: str, shown_as: Mapping[str, str]) -> Search:
    """For a field whose values are shown in other words."""

    def search(word: str) -> Q:
        values = [value for value, label in shown_as.items() if word.lower() in label.lower()]
        return Q((f"{field}__in", values))

    return search


rule_title = labels("rule", {rule.id: rule.title for rule in RULES})


def number(word: str) -> Q:
    digits = word.removeprefix("#")
    is_key = digits.isascii() and digits.isdecimal() and len(digits) < 19
    return Q(pk=int(digits)) if is_key else Q(pk__in=[])


def reservation_name(word: str) -> Q:
    named = Reservation.objects.filter(detail__tags__Name__icontains=word).values("aws_id")
    return Q(reservation_aws_id__in=named) | Q(subject__in=named)


def pool_reservation_name(word: str) -> Q:
    """The pools that such a reservation serves, or whose finding names it."""
    named = Reservation.objects.filter(scope=OuterRef("scope"), detail__tags__Name__icontains=word)
    ids = Concat(
        Cast(OuterRef("reservation_ids"), TextField()),
        OuterRef("summary"),
        output_field=TextField(),
    )
    return Q(Exists(named.annotate(ids=ids).filter(ids__contains=F("aws_id"))))


def group_name(word: str) -> Q:
    """EKS gives a node group's Auto Scaling group a name of its own."""
    pool = Pool.objects.filter(scope=OuterRef("scope"), name=OuterRef("subject"))
    return Q(Exists(pool.filter(group_name__icontains=word)))


def region(word: str) -> Q:
    """The sources that are watched there."""
    return Q(pk__in=Scope.objects.filter(region__icontains=word).values("source"))
