"""The team's own rates, and the fees of Capacity Blocks."""

from __future__ import annotations

from decimal import Decimal
from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST, require_safe

from capacity.core import catalogue
from capacity.wording import money, unit_price
from dashboard.models import OwnRate, Pool, Reservation
from dashboard.services.access import audit
from dashboard.services.reservations import inventory, rates
from dashboard.views.permissions import operator_required

KINDS = dict(OwnRate.Kind.choices) | {"fee": "Whole fee of a Capacity Block or training plan"}


class RateForm(forms.Form):
    subject = forms.CharField(label="Instance type or reservation id", max_length=100)
    kind = forms.ChoiceField(label="The amount is", choices=KINDS)
    usd = forms.DecimalField(
        label="Amount in US dollars", min_value=Decimal("0.00001"), max_digits=15, decimal_places=5
    )

    def clean(self) -> dict[str, Any]:
        data = super().clean() or {}
        if not (subject := data.get("subject")):
            return data
        row = Reservation.objects.filter(aws_id=subject).first()
        if not row and not _is_type(subject):
            self.add_error("subject", f"No instance type or reservation is called “{subject}”.")
        elif data.get("kind") == OwnRate.Kind.FEE and not (row and row.is_block):
            why = f"Only a Capacity Block or a training plan has a fee, and {subject} is neither."
            self.add_error("kind", why)
        return data


def _is_type(name: str) -> bool:
    """A type may be newer than the bundled catalogue."""
    seen = (model.objects.filter(instance_type=name) for model in (Reservation, Pool))
    return catalogue.instance_type(name) is not None or any(rows.exists() for rows in seen)


def _amount(rate: OwnRate) -> str:
    if rate.kind == OwnRate.Kind.FEE:
        return f"{money(rate.usd)} in all"
    return f"{unit_price(rate.usd, min_places=2)} an hour"


def _render(request: HttpRequest, form: RateForm, status: int = 200) -> HttpResponse:
    rows = list(OwnRate.objects.all())
    keys = inventory.keys_of([row.subject for row in rows])
    context = {"form": form, "rates": [(row, keys.get(row.subject)) for row in rows]}
    return render(request, "reservations/rates.html", context, status=status)


@require_safe
def rate_list(request: HttpRequest) -> HttpResponse:
    given = {name: request.GET.get(name, "").replace("\0", "") for name in ("subject", "kind")}
    if rate := OwnRate.objects.filter(subject=given["subject"]).first():
        given |= {"kind": rate.kind, "usd": f"{rate.usd.normalize():f}"}
    return _render(request, RateForm(initial=given))


@require_POST
@operator_required
def set_rate(request: HttpRequest) -> HttpResponse:
    form = RateForm(request.POST)
    if not form.is_valid():
        return _render(request, form, status=400)
    subject, kind, usd = (form.cleaned_data[name] for name in ("subject", "kind", "usd"))
    amount = _amount(rates.set_rate(subject, kind, usd, request.user.get_username()))
    audit.record(request.user, "set rate", subject, amount)
    messages.success(request, f"{subject} now costs {amount}, for past hours too.")
    return redirect("ledger-rates")


@require_POST
@operator_required
def remove_rate(request: HttpRequest, pk: int) -> HttpResponse:
    row = get_object_or_404(OwnRate, pk=pk)
    rates.remove_rate(row)
    audit.record(request.user, "removed rate", row.subject, f"it was {_amount(row)}")
    messages.success(request, f"The rate for {row.subject} is removed.")
    return redirect("ledger-rates")
