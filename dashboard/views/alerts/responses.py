"""What an operator does on an incident's page."""

from __future__ import annotations

from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.views.decorators.http import require_POST

from dashboard.models import Incident
from dashboard.services.alerts import actions
from dashboard.views.alerts.forms import IncidentSilenceForm, NoteForm, OwnerForm
from dashboard.views.permissions import operator_required


@operator_required
@require_POST
def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    actions.acknowledge(request.user.get_username(), get_object_or_404(Incident, pk=pk))
    return redirect("incident", pk)


@operator_required
@require_POST
def assign(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if _is_valid(request, form := OwnerForm(request.POST)):
        actions.assign(request.user.get_username(), incident, form.cleaned_data["owner"])
    return redirect("incident", pk)


@operator_required
@require_POST
def add_note(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if _is_valid(request, form := NoteForm(request.POST)):
        actions.add_note(request.user.get_username(), incident, form.cleaned_data["text"])
    return redirect("incident", pk)


@operator_required
@require_POST
def silence_incident(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if _is_valid(request, form := IncidentSilenceForm(request.POST)):
        author = request.user.get_username()
        silence = actions.silence(author, incident=incident, **form.cleaned_data)
        messages.success(request, f"Silenced {silence}. Recording goes on.")
    return redirect("incident", pk)


def _is_valid(request: HttpRequest, form: Form) -> bool:
    """For forms that stand on another view's page, where their errors become banners."""
    for field in form:
        for error in field.errors:
            messages.error(request, f"{field.label}: {error}")
    return form.is_valid()
