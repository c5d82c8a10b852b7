"""Forms for routes, silences, owners and notes."""

from __future__ import annotations

from datetime import timedelta
from typing import Any

from django import forms

from dashboard.models import Channel, Silence, Source
from dashboard.services.alerts import status
from dashboard.services.alerts.routing import matches, quote_names, split

HOURS = {1: "1 hour", 4: "4 hours", 12: "12 hours", 24: "1 day", 72: "3 days", 168: "1 week"}


class RouteForm(forms.Form):
    sources = forms.CharField(
        help_text="Names or patterns, separated by commas: prod-*, research. Empty for all.",
        max_length=500,
        required=False,
    )
    pools = forms.CharField(
        help_text="Names or patterns, separated by commas: study/*. Empty for all.",
        max_length=500,
        required=False,
    )
    tag = forms.CharField(
        label="Pool tag",
        help_text="A key, or a key and its value: team=ml. Empty for any.",
        max_length=400,
        required=False,
    )

    def clean_sources(self) -> str:
        """A misspelt name would route nothing, unnoticed. A pattern may be for sources to come."""
        known = list(Source.objects.values_list("name", flat=True))
        patterns = quote_names(self.cleaned_data["sources"], known)
        for pattern in split(patterns):
            if "*" not in pattern and not any(
                matches(f'"{pattern}"', name) or pattern == name for name in known
            ):
                raise forms.ValidationError(f"No source is named {pattern}.")
        return patterns if split(patterns) else ""

    def clean_pools(self) -> str:
        patterns: str = self.cleaned_data["pools"]
        return patterns if split(patterns) else ""

    def clean_tag(self) -> str:
        tag: str = self.cleaned_data["tag"]
        if tag.startswith("="):
            raise forms.ValidationError("Put the tag's key before the =.")
        return tag


class ThresholdForm(RouteForm):
    min_usd_per_hour = forms.FloatField(
        label="Only from this cost, in dollars an hour",
        help_text="Idle slots with no known price are always sent. Other incidents with no known "
        "cost are not.",
        min_value=0,
        required=False,
    )
    min_nodes_missing = forms.IntegerField(
        label="Only from this many nodes missing",
        help_text="If you fill in both, an incident needs to reach only one.",
        min_value=1,
        max_value=1_000_000,
        required=False,
    )


def matches_now(form: forms.Form) -> status.Matches | None:
    """What the route in any of these forms matches. None while the route has an error."""
    route = ThresholdForm(form.data if form.is_bound else form.initial)
    return status.matched_by(Channel(**route.cleaned_data)) if route.is_valid() else None


class IncidentSilenceForm(forms.Form):
    reason = forms.CharField(max_length=500)
    length = forms.TypedChoiceField(
        label="For", choices=HOURS, initial=4, coerce=lambda hours: timedelta(hours=int(hours))
    )


class SilenceForm(IncidentSilenceForm, RouteForm):
    everything = forms.BooleanField(
        label="Silence everything",
        help_text="Needed only if no pattern narrows the silence.",
        required=False,
    )
    field_order = ["reason", "length", "sources", "pools", "tag"]

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        confirmed = values.pop("everything", False)
        route = {name: values[name] for name in RouteForm.base_fields if name in values}
        complete = len(route) == len(RouteForm.base_fields)
        if complete and Silence(**route).matches_everything and not confirmed:
            self.add_error(
                "everything",
                "This would silence every alert. Name sources, pools or a tag, or confirm it here.",
            )
        return values


class OwnerForm(forms.Form):
    owner = forms.CharField(max_length=254, required=False)


class LinesField(forms.CharField):
    def to_python(self, value: Any) -> str:
        """A browser sends each line break as two characters."""
        return (super().to_python(value) or "").replace("\r\n", "\n")


class NoteForm(forms.Form):
    text = LinesField(label="Note", max_length=4000)
