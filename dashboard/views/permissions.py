"""Viewers read; operators change things."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse

View = Callable[..., HttpResponse]


def is_operator(request: HttpRequest) -> bool:
    user = getattr(request, "user", None)
    return bool(user and user.is_active and user.is_staff)


def operator_required(view: View) -> View:
    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not is_operator(request):
            raise PermissionDenied("Only an operator may change this.")
        return view(request, *args, **kwargs)

    return guarded


def roles(request: HttpRequest) -> dict[str, bool]:
    """A context processor."""
    return {"is_operator": is_operator(request)}
