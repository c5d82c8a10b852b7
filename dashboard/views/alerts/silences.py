"""The list of silences, and those made by pattern."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.utils import timezone
from django.views.decorators.http import require_POST, require_safe

from capacity.wording import counted
from dashboard.models import Silence
from dashboard.services.alerts import actions, status
from dashboard.views.alerts.forms import SilenceForm, matches_now
from dashboard.views.listing import Cut
from dashboard.views.permissions import operator_required

ENDED_SILENCES_SHOWN = 10


@require_safe
def silences(request: HttpRequest) -> HttpResponse:
    return _page(request, SilenceForm())


def _page(request: HttpRequest, form: SilenceForm) -> HttpResponse:
    now = timezone.now()
    rows = Silence.objects.select_related("incident").defer("incident__evidence")
    context = {
        "form": form,
        "matches": matches_now(form),
        "active": rows.filter(expires_at__gt=now).order_by("expires_at"),
        "ended": Cut(
            rows.filter(expires_at__lte=now).order_by("-expires_at"), ENDED_SILENCES_SHOWN
        ),
    }
    return render(request, "alerts/silences.html", context)


@operator_required
@require_POST
def add_silence(request: HttpRequest) -> HttpResponse:
    form = SilenceForm(request.POST)
    if not form.is_valid():
        return _page(request, form)
    silence = actions.silence(request.user.get_username(), **form.cleaned_data)
    messages.success(request, f"Silenced {silence}. Incidents are still recorded.")
    return redirect("channel-silences")


@operator_required
@require_POST
def end_silence(request: HttpRequest, pk: int) -> HttpResponse:
    silence, now = get_object_or_404(Silence, pk=pk), timezone.now()
    actions.end_silence(silence, now, request.user.get_username())
    held, covered = status.still_silenced(silence, now)
    if held:
        rest = f" Alerts resume for {covered - held:,} more." if covered > held else ""
        words = f"Another silence still holds back {counted(held, 'open incident')}.{rest}"
    elif covered:
        words = f"Alerts resume for {counted(covered, 'open incident')}."
    else:
        words = "It covered no open incident."
    (messages.warning if held else messages.success)(request, f"The silence has ended. {words}")
    if silence.incident_id:
        return redirect("incident", silence.incident_id)
    return redirect("channel-silences")
