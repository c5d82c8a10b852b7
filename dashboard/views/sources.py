"""The accounts that are watched."""

from __future__ import annotations

import json
from collections import defaultdict

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.utils import timezone
from django.views.decorators.http import require_http_methods, require_POST, require_safe

from dashboard.models import PollRun, Source
from dashboard.services import sources
from dashboard.services.access import audit
from dashboard.services.sources import coverage, scopes, source_checks
from dashboard.views import searches
from dashboard.views.listing import Cut, Table
from dashboard.views.permissions import operator_required
from dashboard.views.source_form import SourceForm

SOURCES = Table(
    search=(
        "name",
        "account_id",
        "profile",
        "role_arn",
        "role_name",
        "organization__name",
        searches.region,
    ),
    sorts={"name": "name", "account": "account_id"},
    order=("name",),
)
RUNS_SHOWN = 20
NOT_IN_DEMO = "The demo reads nothing from AWS. Run nodegap serve to watch a real account."


@require_safe
def source_list(request: HttpRequest) -> HttpResponse:
    listing = SOURCES.read(request, Source.objects.select_related("organization"))
    surveyed = defaultdict(list)
    for health in coverage.survey(coverage.scopes(), timezone.now()):
        surveyed[health.scope.source_id].append(health)
    context = {
        "listing": listing,
        "rows": [(source, surveyed[source.pk]) for source in listing.page],
        "duplicates": list(scopes.duplicates()),
        "policy": _policy(),
    }
    return render(request, "sources/list.html", context)


@require_safe
def source_page(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)
    family, now = [source, *source.members.all()], timezone.now()
    surveyed = coverage.survey(coverage.scopes().filter(source__in=family), now)
    gaps = coverage.survey(coverage.listings_with_gaps().filter(source__in=family), now)
    polled = [health.scope for health in surveyed if health.scope.source_id == pk]
    if source.is_organization:
        polled = list(scopes.wanted_by(source))
    runs = PollRun.objects.filter(scope__in=polled)
    context = {
        "source": source,
        "surveyed": surveyed,
        "duplicates": scopes.duplicates().filter(source__in=family),
        "faults": coverage.faults([*surveyed, *gaps]),
        "runs": Cut(runs.select_related("scope").order_by("-at", "-pk"), RUNS_SHOWN),
    }
    return render(request, "sources/page.html", context)


@require_http_methods(["GET", "POST"])
@operator_required
def edit_source(request: HttpRequest, pk: int | None = None) -> HttpResponse:
    source = None if pk is None else _polled_source(pk)
    if source and source.organization_id:  # it takes its settings from there
        return redirect("source-edit", source.organization_id)
    form = SourceForm(request.POST if request.method == "POST" else None, source)
    unverified = False
    if form.is_valid():
        try:
            return redirect("source-page", _save(request, form).pk)
        except sources.SourceError as error:
            form.add_error(None, str(error))
            unverified = isinstance(error, source_checks.Unverified)
    context = {"form": form, "source": source, "unverified": unverified, "policy": _policy()}
    return render(request, "sources/form.html", context)


def _save(request: HttpRequest, form: SourceForm) -> Source:
    if settings.DEMO:
        raise sources.SourceError(NOT_IN_DEMO)
    given, verified = form.arguments(), "unverified" not in request.POST
    if verified:
        draft = source_checks.rehearse(**given)
        given["account_id"] = source_checks.verify(draft, given["regions"])
    action = "changed source" if form.source else "added source"
    detail = form.changed_data if form.source else given["regions"]
    with audit.recorded(request.user, action, given["name"], ", ".join(detail)):
        source = sources.add(**given)
    proof = f"The credentials lead to account {source.account_id}. " if verified else ""
    if source.account_id and not given["account_id"]:
        proof = f"The expected account is {source.account_id}, where the role is. "
    messages.success(request, f"Saved. {proof}A poll is due now.")
    return source


@require_POST
@operator_required
def verify_source(request: HttpRequest, pk: int) -> HttpResponse:
    source = _polled_source(pk)
    try:
        account = source_checks.verify(source, sources.regions_of(source))
        messages.success(request, f"The credentials work, and lead to account {account}.")
    except source_checks.Unverified as error:
        messages.error(request, str(error))
    return redirect("source-page", pk)


@require_POST
@operator_required
def poll_source(request: HttpRequest, pk: int) -> HttpResponse:
    source = _polled_source(pk)
    sources.poll_soon(source)
    audit.record(request.user, "asked for a poll of", source.name)
    messages.success(request, "A poll is due now. It will show under recent polls.")
    return redirect("source-page", pk)


@require_POST
@operator_required
def remove_source(request: HttpRequest, pk: int) -> HttpResponse:
    source = get_object_or_404(Source, pk=pk)
    with audit.recorded(request.user, "removed source", source.name):
        sources.remove(source)
    messages.success(request, f"No longer watching {source}. Its incidents and ledger are kept.")
    return redirect("sources")


def _polled_source(pk: int) -> Source:
    return get_object_or_404(Source, pk=pk, kind=Source.Kind.AWS)


def _policy() -> str:
    from capacity.aws_calls import iam_policy

    return json.dumps(iam_policy(), indent=2)


urlpatterns = [
    path("sources/", source_list, name="sources"),
    path("sources/new/", edit_source, name="source-add"),
    path("sources/<int:pk>/", source_page, name="source-page"),
    path("sources/<int:pk>/edit/", edit_source, name="source-edit"),
    path("sources/<int:pk>/verify/", verify_source, name="source-verify"),
    path("sources/<int:pk>/poll/", poll_source, name="source-poll"),
    path("sources/<int:pk>/remove/", remove_source, name="source-remove"),
]
