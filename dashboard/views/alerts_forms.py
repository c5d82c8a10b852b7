"""Forms for channels, silences and notes. A secret is never put back into a page."""

from __future__ import annotations

import re
from datetime import timedelta
from typing import Any
from urllib.parse import urlsplit

from django import forms
from django.conf import settings
from django.core.validators import validate_email

from dashboard.channels.http import url_problem
from dashboard.channels.slack import WEBHOOK_HOSTS
from dashboard.models import Channel, Source
from dashboard.services.alerts.routing import matches, split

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
        patterns = split(self.cleaned_data["sources"])
        for pattern in patterns:
            if "*" not in pattern and not any(matches(pattern, name) for name in known):
                raise forms.ValidationError(f"No source is named {pattern}.")
        return ", ".join(patterns)

    def clean_tag(self) -> str:
        tag: str = self.cleaned_data["tag"]
        if tag.startswith("="):
            raise forms.ValidationError("Put the tag's key before the =.")
        return tag


class ChannelForm(RouteForm):
    name = forms.CharField(max_length=100)
    digest = forms.BooleanField(label="Send the daily digest of warnings", required=False)
    field_order = ["name", "secret", "address"]

    def __init__(self, channel: Channel, data: Any = None) -> None:
        shown = ("name", "address", "sources", "pools", "tag", "digest")
        super().__init__(data, initial={name: getattr(channel, name) for name in shown})
        self.channel = channel
        if channel.secret:
            self.fields["secret"].required = False
            self.fields["secret"].help_text = "One is stored. Leave this empty to keep it."

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if Channel.objects.filter(name=name).exclude(pk=self.channel.pk).exists():
            raise forms.ValidationError("Another channel has this name.")
        return name


def secret_field(label: str, help_text: str) -> forms.CharField:
    widget = forms.PasswordInput({"autocomplete": "new-password"})
    return forms.CharField(label=label, help_text=help_text, max_length=2000, widget=widget)


class EmailForm(ChannelForm):
    address = forms.CharField(label="Recipients", help_text="Separated by commas.", max_length=2000)

    def clean_address(self) -> str:
        if not settings.EMAIL_HOST:
            raise forms.ValidationError("There is no mail server. Set EMAIL_URL, and restart.")
        addresses = split(self.cleaned_data["address"])
        for address in addresses or [""]:
            validate_email(address)
        return ", ".join(addresses)


class WebhookForm(ChannelForm):
    secret = secret_field("Webhook URL", "Starts with https://hooks.slack.com/. Never shown again.")

    def clean_secret(self) -> str:
        url: str = self.cleaned_data["secret"]
        if not url:
            return url
        if problem := url_problem(url):
            raise forms.ValidationError(f"This {problem}.")
        parts = urlsplit(url)
        allowed = {*WEBHOOK_HOSTS, *settings.WEBHOOK_HOSTS}
        if parts.netloc.lower() not in allowed and parts.hostname not in settings.WEBHOOK_HOSTS:
            raise forms.ValidationError(
                "This must start with https://hooks.slack.com/, "
                "unless NODEGAP_WEBHOOK_HOSTS lists its host."
            )
        return url


class BotForm(ChannelForm):
    secret = secret_field("Bot token", "Starts with xoxb-, and has chat:write. Never shown again.")
    address = forms.RegexField(
        r"^[#@]?[\w.-]+\Z",
        label="Slack channel",
        help_text="Its id, or #name. Invite the bot to it.",
        max_length=100,
        strip=True,
    )

    def clean_secret(self) -> str:
        token: str = self.cleaned_data["secret"]
        if token and not re.fullmatch(r"xox[A-Za-z0-9._-]+", token):
            raise forms.ValidationError("This is not a Slack token, which starts with xoxb-.")
        return token


CHANNEL_FORMS: dict[str, type[ChannelForm]] = {
    Channel.Kind.EMAIL: EmailForm,
    Channel.Kind.SLACK_WEBHOOK: WebhookForm,
    Channel.Kind.SLACK_BOT: BotForm,
}


class IncidentSilenceForm(forms.Form):
    reason = forms.CharField(max_length=500)
    length = forms.TypedChoiceField(
        label="For", choices=HOURS, initial=4, coerce=lambda hours: timedelta(hours=int(hours))
    )


class SilenceForm(IncidentSilenceForm, RouteForm):
    field_order = ["reason", "length"]


class NoteForm(forms.Form):
    text = forms.CharField(label="Note", max_length=4000)
