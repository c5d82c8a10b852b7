"""Why a pool or an instance does not use a reservation."""

from __future__ import annotations

from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils import timezone

from dashboard.models import Reservation
from dashboard.services.reservations import explaining
from dashboard.services.sources import freshness
from dashboard.views.listing import Cut

RESERVATIONS_SHOWN = 50
POOLS_SHOWN = 20


def _key(request: HttpRequest, name: str) -> int | None:
    text = request.GET.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) < 19):
        raise Http404
    return int(text) if text else None


def explain(request: HttpRequest) -> HttpResponse:
    text = (request.GET.get("q") or request.GET.get("instance", "")).replace("\0", "").strip()
    subjects = explaining.find_subjects(text, POOLS_SHOWN + 1) if text else []
    if pool_pk := _key(request, "pool"):
        subjects = [explaining.Subject(get_object_or_404(explaining.watched_pools(), pk=pool_pk))]
    reservation_pk = _key(request, "reservation")
    reservation = get_object_or_404(Reservation, pk=reservation_pk) if reservation_pk else None
    context: dict[str, object] = {
        "query": text,
        "subjects": Cut(subjects, POOLS_SHOWN),
        "reservation": reservation,
    }
    if len(subjects) == 1:
        subject = subjects[0]
        reservations = Cut(explaining.nearest(subject), RESERVATIONS_SHOWN)
        others = [explaining.explain(subject, row) for row in reservations]
        chosen = (
            explaining.explain(subject, reservation) if reservation else next(iter(others), None)
        )
        context |= {
            "subject": subject,
            "chosen": chosen,
            "sharing": reservation
            and not chosen
            and explaining.about_sharing(subject, reservation),
            "explanations": others,
            "reservations": reservations,
            "freshness": freshness.Freshness([subject.pool.scope], timezone.now()),
        }
    return render(request, "pools/explain.html", context)
