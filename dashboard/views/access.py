"""API tokens and the change log."""

from __future__ import annotations

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import path
from django.views.decorators.http import require_POST, require_safe

from dashboard.models import ApiToken, AuditEntry
from dashboard.services.access import tokens
from dashboard.views.listing import Table
from dashboard.views.permissions import operator_required

CHANGES = Table(
    search=("author", "action", "subject", "detail"),
    sorts={"at": "at", "author": "author"},
    order=("-at", "-pk"),
)


class TokenForm(forms.Form):
    name = forms.CharField(max_length=100, help_text="What will use it, such as prometheus.")
    days = forms.TypedChoiceField(
        label="Expires",
        choices=[(365, "In a year"), (90, "In 90 days"), (7, "In a week"), (0, "Never")],
        coerce=int,
    )
    scope = forms.ChoiceField(
        choices=ApiToken.Scope.choices,
        required=False,
        help_text="To respond is to acknowledge, assign, note and silence.",
    )

    def clean_scope(self) -> str:
        return str(self.cleaned_data["scope"] or ApiToken.Scope.READ)


@require_safe
def change_log(request: HttpRequest) -> HttpResponse:
    listing = CHANGES.read(request, AuditEntry.objects.all())
    return render(request, "access/changes.html", {"listing": listing})


@require_safe
def token_list(request: HttpRequest) -> HttpResponse:
    return _token_page(request, TokenForm())


@require_POST
@operator_required
def add_token(request: HttpRequest) -> HttpResponse:
    """Answers with the secret itself. A redirect would have to keep it somewhere."""
    form = TokenForm(request.POST)
    if form.is_valid():
        try:
            secret = tokens.issue(request.user, **form.cleaned_data)
            return _token_page(request, TokenForm(), secret)
        except tokens.TokenError as error:
            form.add_error("name", str(error))
    return _token_page(request, form)


@require_POST
@operator_required
def revoke_token(request: HttpRequest, pk: int) -> HttpResponse:
    token = get_object_or_404(ApiToken, pk=pk)
    tokens.revoke(request.user, token)
    messages.success(request, f"The token {token.name} no longer works.")
    return redirect("tokens")


def _token_page(request: HttpRequest, form: TokenForm, secret: str = "") -> HttpResponse:
    context = {"tokens": ApiToken.objects.all(), "form": form, "secret": secret}
    return render(request, "access/tokens.html", context)


urlpatterns = [
    path("changes/", change_log, name="audit"),
    path("tokens/", token_list, name="tokens"),
    path("tokens/new/", add_token, name="token-add"),
    path("tokens/<int:pk>/revoke/", revoke_token, name="token-revoke"),
]
