"""Searches for words that a list shows and its rows do not hold as text."""

from __future__ import annotations

import re
from collections.abc import Mapping

from django.db.models import Exists, OuterRef, Q

from capacity.rules import RULES
from dashboard.models import Pool, Reservation, Scope
from dashboard.views.listing import Search

SOURCE = ("scope__source__name", "scope__source__account_id", "scope__region")
AWS_ID = re.compile(r"[\w-]+")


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
    # Not a subquery, which the database would run again for each pool.
    named = Reservation.objects.filter(detail__tags__Name__icontains=word)
    ids = set(named.values_list("scope", "aws_id"))
    pools = Pool.objects.current().filter(scope__in={scope for scope, _ in ids})
    rows = pools.values_list("pk", "scope", "reservation_ids", "summary")
    found = [
        pk
        for pk, scope, serving, summary in rows
        if any((scope, aws_id) in ids for aws_id in (*serving, *AWS_ID.findall(summary)))
    ]
    return Q(pk__in=found)


def group_name(word: str) -> Q:
    """EKS gives a node group's Auto Scaling group a name of its own."""
    pool = Pool.objects.filter(scope=OuterRef("scope"), name=OuterRef("subject"))
    return Q(Exists(pool.filter(group_name__icontains=word)))


def region(word: str) -> Q:
    """The sources that are watched there."""
    return Q(pk__in=Scope.objects.filter(region__icontains=word).values("source"))
