"""What an operator does on an incident's page. A form with an error comes back as it was typed."""

from __future__ import annotations

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from dashboard.models import Incident
from dashboard.services.alerts import actions
from dashboard.views import incidents
from dashboard.views.alerts.forms import IncidentSilenceForm, NoteForm, OwnerForm
from dashboard.views.permissions import operator_required


@operator_required
@require_POST
def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    """The button belongs to the note's form, so a note typed before it is added too."""
    actions.acknowledge(request.user.get_username(), get_object_or_404(Incident, pk=pk))
    if request.POST.get("text", "").strip():
        return add_note(request, pk)
    return redirect("incident", pk)


@operator_required
@require_POST
def assign(request: HttpRequest, pk: int) -> HttpResponse:
    incident, form = get_object_or_404(Incident, pk=pk), OwnerForm(request.POST)
    if not form.is_valid():
        return incidents.page(request, pk, owner_form=form)
    actions.assign(request.user.get_username(), incident, form.cleaned_data["owner"])
    return redirect("incident", pk)


@operator_required
@require_POST
def add_note(request: HttpRequest, pk: int) -> HttpResponse:
    incident, form = get_object_or_404(Incident, pk=pk), NoteForm(request.POST)
    if not form.is_valid():
        return incidents.page(request, pk, note_form=form)
    actions.add_note(request.user.get_username(), incident, form.cleaned_data["text"])
    return redirect("incident", pk)


@operator_required
@require_POST
def silence_incident(request: HttpRequest, pk: int) -> HttpResponse:
    incident, form = get_object_or_404(Incident, pk=pk), IncidentSilenceForm(request.POST)
    if not form.is_valid():
        return incidents.page(request, pk, silence_form=form)
    silence = actions.silence(request.user.get_username(), incident=incident, **form.cleaned_data)
    messages.success(request, f"Silenced {silence}. Incidents are still recorded.")
    return redirect("incident", pk)
