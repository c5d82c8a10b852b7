"""Responses to incidents, and silences. The sign-in middleware lets only write tokens post here."""

from datetime import timedelta
from typing import Any

from django.db.models import Q
from django.http import HttpRequest
from django.shortcuts import get_object_or_404
from django.utils import timezone
from ninja import Query, Router, Status
from ninja.errors import HttpError

from dashboard.models import Incident, Silence
from dashboard.services.alerts import actions
from dashboard.services.alerts.routing import matches
from dashboard.views.alerts.forms import SilenceForm
from dashboard.views.api import records, schemas
from dashboard.views.api.paging import Page, Window

router = Router()


@router.post("/incidents/{int:id}/acknowledge", response=schemas.Incident, url_name="acknowledge")
def acknowledge(request: HttpRequest, id: int) -> schemas.Incident:
    """Stops the reminders. Doing it twice changes nothing."""
    incident = _open_incident(id)
    actions.acknowledge(_author(request), incident)
    return records.incident(incident)


@router.post("/incidents/{int:id}/owner", response=schemas.Incident, url_name="assign")
def assign(request: HttpRequest, id: int, body: schemas.NewOwner) -> schemas.Incident:
    """Changes the owner."""
    incident = get_object_or_404(Incident, pk=id)
    actions.assign(_author(request), incident, body.owner or "")
    return records.incident(incident)


@router.post("/incidents/{int:id}/notes", response={201: schemas.Note}, url_name="note")
def add_note(request: HttpRequest, id: int, body: schemas.NewNote) -> Status[schemas.Note]:
    """Adds a note to the timeline, the report and the incident's threads."""
    event = actions.add_note(_author(request), get_object_or_404(Incident, pk=id), body.text)
    return Status(201, schemas.Note(id=event.pk, at=event.at, author=event.author, text=event.text))


@router.post("/incidents/{int:id}/silence", response={201: schemas.Silence}, url_name="silence")
def silence_incident(
    request: HttpRequest, id: int, body: schemas.NewIncidentSilence
) -> Status[schemas.Silence]:
    """Silences one incident."""
    return _silence(request, body, incident=_open_incident(id))


@router.get("/silences", response=Page[schemas.Silence], url_name="silences")
def list_silences(request: HttpRequest, window: Query[Window]) -> Page[schemas.Silence]:
    """Those in force, the first to end first. With `source`, those that may cover that source."""
    rows = Silence.objects.filter(expires_at__gt=timezone.now()).order_by("expires_at", "pk")
    if name := window.source:
        by_pattern = [row.pk for row in rows.filter(incident=None) if matches(row.sources, name)]
        rows = rows.filter(Q(pk__in=by_pattern) | Q(incident__scope__source__name=name))
    return Page(count=rows.count(), items=[records.silence(row) for row in rows[window.span]])


@router.post("/silences", response={201: schemas.Silence}, url_name="silences")
def add_silence(request: HttpRequest, body: schemas.NewSilence) -> Status[schemas.Silence]:
    """Silences whatever matches the patterns."""
    form = SilenceForm(body.model_dump() | {"length": 1})  # the patterns follow the page's rules
    if not form.is_valid():
        raise HttpError(422, " ".join(f"{name}: {text[0]}" for name, text in form.errors.items()))
    patterns = {name: form.cleaned_data[name] for name in ("sources", "pools", "tag")}
    return _silence(request, body, **patterns)


@router.post("/silences/{int:id}/end", response=schemas.Silence, url_name="end_silence")
def end_silence(request: HttpRequest, id: int) -> schemas.Silence:
    """Ends a silence now."""
    silence = get_object_or_404(Silence, pk=id)
    actions.end_silence(silence, timezone.now(), _author(request))
    return records.silence(silence)


def _silence(
    request: HttpRequest, body: schemas.NewIncidentSilence, **covers: Any
) -> Status[schemas.Silence]:
    made = actions.silence(_author(request), body.reason, timedelta(hours=body.hours), **covers)
    return Status(201, records.silence(made))


def _open_incident(pk: int) -> Incident:
    incident = get_object_or_404(Incident, pk=pk)
    if not incident.is_open:
        raise HttpError(409, "The incident has ended.")
    return incident


def _author(request: HttpRequest) -> str:
    return f"token {request.META['nodegap.token'].name}"
