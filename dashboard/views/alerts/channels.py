"""Channels and their deliveries."""

from __future__ import annotations

from django.conf import settings
from django.contrib import messages
from django.db.models import Count, Q
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.template.loader import render_to_string
from django.utils import timezone
from django.views.decorators.debug import sensitive_post_parameters
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from capacity.wording import counted
from dashboard.channels import KINDS, kind_choices, slack
from dashboard.channels.kind import SECRETS
from dashboard.models import AlertClock, Channel, Delivery
from dashboard.services.access import audit
from dashboard.services.alerts import actions, retries, routing, secrets
from dashboard.views.alerts.channel_form import ChannelForm
from dashboard.views.alerts.forms import ThresholdForm, matches_now
from dashboard.views.listing import Filter, Table
from dashboard.views.permissions import operator_required

State = Delivery.State
DELIVERIES = Table(
    search=("title", "channel__name", "error", "kind", "state"),
    filters=[Filter("state", "All states", {s.value: (s.label, Q(state=s)) for s in State})],
    order=("-pk",),
)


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
        "lost_secret": secrets.LOST,
        "digest_hour": settings.DIGEST_HOUR,
        "base_url": settings.BASE_URL,
        "has_heartbeat": bool(settings.HEARTBEAT_URL),
        "clock": AlertClock.objects.first(),
    }
    return render(request, "alerts/channels.html", context)


def _destination(channel: Channel) -> str:
    return channel.target.address if channel.from_settings else channel.address


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters(*SECRETS)
def add_channel(request: HttpRequest) -> HttpResponse:
    kind = request.POST.get("kind") or request.GET.get("kind", slack.WEBHOOK.name)
    if kind not in KINDS:
        raise Http404("There is no such kind of channel.")
    return _channel_form(request, Channel(kind=kind))


@operator_required
@require_http_methods(["GET", "HEAD", "POST"])
@sensitive_post_parameters(*SECRETS)
def edit_channel(request: HttpRequest, pk: int) -> HttpResponse:
    return _channel_form(request, get_object_or_404(Channel, pk=pk, from_settings=False))


def _channel_form(request: HttpRequest, channel: Channel) -> HttpResponse:
    form = ChannelForm(channel, request.POST if request.method == "POST" else None)
    if not form.is_valid():
        context = {
            "form": form,
            "kept": form.keep_secrets(),
            "matches": matches_now(form),
            "channel": channel,
            "kinds": kind_choices(),
            "history": _history(channel) if channel.pk else "",
        }
        return render(request, "alerts/channel_form.html", context)
    action = "changed channel" if channel.pk else "added channel"
    actions.save_channel(channel, form.cleaned_data, form.changed_data, timezone.now())
    audit.record(request.user, action, channel.name, ", ".join(form.changed_data))
    messages.success(request, f"Saved {channel.name}. Send a test to see that it arrives.")
    return redirect("channels")


def _history(channel: Channel) -> str:
    """What goes with the channel."""
    waiting = channel.deliveries.filter(state=State.PENDING).count()
    unsent = f", of which {waiting:,} not yet sent" if waiting else ""
    return f"its history of {counted(channel.deliveries.count(), 'message')}{unsent}"


@require_safe
def matches(request: HttpRequest) -> HttpResponse:
    context = {"matches": matches_now(ThresholdForm(request.GET))}
    return JsonResponse({"html": render_to_string("alerts/_matches.html", context)})


@operator_required
@require_POST
def remove_channel(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk, from_settings=False)
    history = _history(channel)
    actions.remove(channel, timezone.now())
    audit.record(request.user, "removed channel", channel.name, f"and {history}")
    messages.success(request, f"Removed {channel.name}, and {history}.")
    return redirect("channels")


@operator_required
@require_POST
def send_test(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(routing.channels_in_use(), pk=pk)
    audit.record(request.user, "tested channel", channel.name)
    if settings.DEMO:
        messages.info(request, "The demo sends nothing.")
    elif not (error := actions.send_test(channel, request.user.get_username())):
        messages.success(request, f"The test was delivered to {channel.name}.")
    elif error.reached:
        messages.warning(request, f"The test reached {', '.join(error.reached)}. {error}")
    else:
        messages.error(request, f"The test did not reach {channel.name}. {error}")
    return redirect("channels")


@operator_required
@require_POST
def retry_failed(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    queued, outdated = retries.retry_failed(channel, timezone.now())
    count = counted(queued, "message")
    audit.record(request.user, "retried deliveries", channel.name, count)
    words = f"Queued {count} again for {channel.name}."
    if outdated:
        words += f" Dismissed {counted(outdated, 'message')} that later news has replaced."
    messages.success(request, words)
    return redirect("channels")


@operator_required
@require_POST
def dismiss_failed(request: HttpRequest, pk: int) -> HttpResponse:
    channel = get_object_or_404(Channel, pk=pk)
    count = counted(retries.dismiss_failed(channel), "message")
    audit.record(request.user, "dismissed deliveries", channel.name, count)
    messages.success(request, f"Dismissed {count} for {channel.name}.")
    return redirect("channels")


@require_safe
def deliveries(request: HttpRequest) -> HttpResponse:
    rows = Delivery.objects.select_related("channel").defer("content")
    return render(request, "alerts/deliveries.html", {"listing": DELIVERIES.read(request, rows)})
