"""Will it launch? A GET answers from stored data, and an operator's POST asks AWS too."""

from __future__ import annotations

from datetime import UTC

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from capacity.analysis.preflight import TooMany
from dashboard.services.reservations import explaining
from dashboard.services.reservations import preflight as service
from dashboard.services.sources import freshness
from dashboard.views.permissions import operator_required
from dashboard.wording import unit_name


class Question(forms.Form):
    count = forms.IntegerField(min_value=1, max_value=1_000_000_000, required=False)
    when = forms.DateTimeField(required=False)


def preflight(request: HttpRequest, pk: int) -> HttpResponse:
    view = operator_required(_answer) if request.method == "POST" else _answer
    return view(request, pk)


def _answer(request: HttpRequest, pk: int) -> HttpResponse:
    row, now = get_object_or_404(explaining.watched_pools(), pk=pk), timezone.now()
    form, checked = Question(request.GET), None
    with timezone.override(UTC):
        is_valid = form.is_valid()
    if is_valid:
        count, when = form.cleaned_data["count"], form.cleaned_data["when"]
        try:
            checked = service.check(row, count, when, now, ask_aws=request.method == "POST")
        except TooMany as error:
            form.add_error("count", str(error))
    context = {
        "pool": row,
        "unit": unit_name(row.unit),
        "question": form,
        "checked": checked,
        "can_ask_aws": service.can_ask_aws(row),
        "freshness": freshness.Freshness([row.scope], now),
    }
    return render(request, "pools/preflight.html", context)
