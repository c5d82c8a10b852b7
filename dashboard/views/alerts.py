"""Channels, deliveries and silences, and what an operator does about an incident."""

from __future__ import annotations

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q
from django.forms import Form
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import URLPattern, path
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from capacity.wording import counted, short_utc
from dashboard.models import AlertClock, Channel, Delivery, Incident, Silence
from dashboard.services import incidents
from dashboard.services.access import audit
from dashboard.services.alerts import actions, routing
from dashboard.views.alerts_forms import CHANNEL_FORMS, IncidentSilenceForm, NoteForm, SilenceForm
from dashboard.views.listing import Filter, Table
from dashboard.views.permissions import operator_required

State = Delivery.State
DELIVERIES = Table(
    search=("title", "channel__name", "error"),
    filters=[Filter("state", "All states", {s.value: (s.label, Q(state=s)) for s in State})],
    order=("-pk",),
)
ENDED_SILENCES_SHOWN = 10


@require_safe
def channels(request: HttpRequest) -> HttpResponse:
    routing.all_channels()
    rows = routing.channels_in_use().order_by("-from_settings", "name")
    rows = rows.annotate(
        waiting=Count("deliveries", filter=Q(deliveries__state=State.PENDING)),
        failed=Count("deliveries", filter=Q(deliveries__state=State.FAILED)),
    )
    context = {
        "channels": [(channel, _destination(channel)) for channel in rows],
        "kinds": Channel.Kind.choices,
        "digest_hour": settings.DIGEST_HOUR,
        "base_url": settings.BASE_URL,
        "has_heartbeat": bool(settings.HEARTBEAT_URL),
        "clock": AlertClock.objects.first(),
    }
    return render(request, "alerts/channels.html", context)


def _destination(channel: Channel) -> str:
    is_email = channel.kind == Channel.Kind.EMAIL
    return ", ".join(routing.recipients(channel)) if is_email else channel.address


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters("secret")
def add_channel(request: HttpRequest) -> HttpResponse:
    kind = request.POST.get("kind") or request.GET.get("kind", Channel.Kind.SLACK_WEBHOOK)
    if kind not in CHANNEL_FORMS:
        raise Http404("There is no such kind of channel.")
    return _channel_form(request, Channel(kind=kind))


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters("secret")
def edit_channel(request: HttpRequest, pk: int) -> HttpResponse:
    return _channel_form(request, get_object_or_404(Channel, pk=pk, from_settings=False))


def _channel_form(request: HttpRequest, channel: Channel) -> HttpResponse:
    form = CHANNEL_FORMS[channel.kind](channel, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {"form": form, "channel": channel, "kinds": Channel.Kind.choices}
        return render(request, "alerts/channel_form.html", context)
    action = "changed channel" if channel.pk else "added channel"
    actions.save_channel(channel, form.cleaned_data, form.changed_data, timezone.now())
    audit.record(request.user, action, channel.name, ", ".join(form.changed_data))
    messages.success(request, f"Saved {channel.name}. Send a test to see that it arrives.")
    return redirect("channels")


@operator_required
@require_POST
def remove_channel(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk, from_settings=False)
    actions.remove(channel, timezone.now())
    audit.record(request.user, "removed channel", channel.name)
    messages.success(request, f"Removed {channel.name}.")
    return redirect("channels")


@operator_required
@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(routing.channels_in_use(), pk=pk)
    audit.record(request.user, "tested channel", channel.name)
    if settings.DEMO:
        messages.info(request, "The demo sends nothing.")
    elif error := actions.send_test(channel, request.user.get_username()):
        messages.error(request, f"The test did not reach {channel.name}. {error}")
    else:
        messages.success(request, f"The test was delivered to {channel.name}.")
    return redirect("channels")


@operator_required
@require_POST
def retry_failed(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    count = counted(actions.retry_failed(channel, timezone.now()), "message")
    audit.record(request.user, "retried deliveries", channel.name, count)
    messages.success(request, f"Queued {count} again for {channel.name}.")
    return redirect("channels")


@operator_required
@require_POST
def dismiss_failed(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    count = counted(actions.dismiss_failed(channel), "message")
    audit.record(request.user, "dismissed deliveries", channel.name, count)
    messages.success(request, f"Dismissed {count} for {channel.name}.")
    return redirect("channels")


@require_safe
def deliveries(request: HttpRequest) -> HttpResponse:
    rows = Delivery.objects.select_related("channel").defer("content", "channel__secret")
    return render(request, "alerts/deliveries.html", {"listing": DELIVERIES.read(request, rows)})


@require_safe
def silences(request: HttpRequest) -> HttpResponse:
    return _silences_page(request, SilenceForm())


def _silences_page(request: HttpRequest, form: SilenceForm) -> HttpResponse:
    now = timezone.now()
    rows = Silence.objects.select_related("incident").defer("incident__evidence")
    ended = rows.filter(expires_at__lte=now).order_by("-expires_at")[:ENDED_SILENCES_SHOWN]
    active = rows.filter(expires_at__gt=now).order_by("expires_at")
    return render(request, "alerts/silences.html", {"form": form, "active": active, "ended": ended})


@operator_required
@require_POST
def add_silence(request: HttpRequest) -> HttpResponse:
    form = SilenceForm(request.POST)
    if not form.is_valid():
        return _silences_page(request, form)
    _silence(request, form, None)
    return redirect("channel-silences")


@operator_required
@require_POST
def silence_incident(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if _is_valid(request, form := IncidentSilenceForm(request.POST)):
        _silence(request, form, incident)
    return redirect("incident", pk)


def _silence(request: HttpRequest, form: Form, incident: Incident | None) -> None:
    now, values = timezone.now(), dict(form.cleaned_data)
    expires_at = now + values.pop("length")
    silence = Silence(
        incident=incident,
        created_by=request.user.get_username(),
        created_at=now,
        expires_at=expires_at,
        **values,
    )
    actions.start_silence(silence)
    detail = f"until {short_utc(expires_at)}: {silence.reason}"
    audit.record(request.user, "silenced", str(silence), detail)
    messages.success(request, f"Silenced {silence}. Recording goes on.")


@operator_required
@require_POST
def end_silence(request: HttpRequest, pk: int) -> HttpResponse:
    silence = get_object_or_404(Silence, pk=pk)
    actions.end_silence(silence, timezone.now())
    audit.record(request.user, "ended silence", str(silence))
    messages.success(request, "The silence has ended. What is still open alerts now.")
    if silence.incident_id:
        return redirect("incident", silence.incident_id)
    return redirect("channel-silences")


@operator_required
@require_POST
def acknowledge(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if incident.is_open and not incident.acknowledged_at:
        incidents.acknowledge(incident, request.user.get_username())
        audit.record(request.user, "acknowledged incident", str(incident))
    return redirect("incident", pk)


@operator_required
@require_POST
def add_note(request: HttpRequest, pk: int) -> HttpResponse:
    incident = get_object_or_404(Incident, pk=pk)
    if _is_valid(request, form := NoteForm(request.POST)):
        incidents.add_note(incident, request.user.get_username(), form.cleaned_data["text"])
        audit.record(request.user, "added note", str(incident))
    return redirect("incident", pk)


def _is_valid(request: HttpRequest, form: Form) -> bool:
    """For forms that stand on another view's page, where their errors become banners."""
    for field in form:
        for error in field.errors:
            messages.error(request, f"{field.label}: {error}")
    return form.is_valid()


urlpatterns: list[URLPattern] = [
    path("alerts/", channels, name="channels"),
    path("alerts/channels/new/", add_channel, name="channel-add"),
    path("alerts/channels/<int:pk>/", edit_channel, name="channel-edit"),
    path("alerts/channels/<int:pk>/remove/", remove_channel, name="channel-remove"),
    path("alerts/channels/<int:pk>/test/", send_test, name="channel-test"),
    path("alerts/channels/<int:pk>/retry/", retry_failed, name="channel-retry"),
    path("alerts/channels/<int:pk>/dismiss/", dismiss_failed, name="channel-dismiss"),
    path("alerts/deliveries/", deliveries, name="channel-deliveries"),
    path("alerts/silences/", silences, name="channel-silences"),
    path("alerts/silences/new/", add_silence, name="channel-silence-add"),
    path("alerts/silences/<int:pk>/end/", end_silence, name="channel-silence-end"),
    path("incidents/<int:pk>/acknowledge/", acknowledge, name="incident-acknowledge"),
    path("incidents/<int:pk>/notes/", add_note, name="incident-note"),
    path("incidents/<int:pk>/silence/", silence_incident, name="incident-silence"),
]
