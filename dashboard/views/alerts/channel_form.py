"""The form of a channel, built from what its kind declares. No page holds a readable secret."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from django import forms
from django.http import QueryDict

from dashboard import encryption
from dashboard.channels.kind import SECRETS, Input
from dashboard.models import Channel
from dashboard.views.alerts.forms import ThresholdForm

TYPED = "secret typed into a form"


class ChannelForm(ThresholdForm):
    name = forms.CharField(max_length=100)
    digest = forms.BooleanField(label="Send the daily digest of warnings", required=False)

    def __init__(self, channel: Channel, data: QueryDict | None = None) -> None:
        shown = ("address", *self.base_fields)
        super().__init__(data, initial={name: getattr(channel, name) for name in shown})
        self.channel, self.inputs = channel, channel.traits.inputs
        self.data = self._with_kept_secrets(data) if data is not None else self.data
        for name, given in self.inputs.items():
            self.fields[name] = self._field(name, given)
        if channel.traits.pages:
            del self.fields["digest"]
        self.order_fields(["name", *self.inputs])

    def _field(self, name: str, given: Input) -> forms.CharField:
        field = forms.CharField(label=given.label, help_text=given.help_text, max_length=2000)
        if name not in SECRETS:
            return field
        field.widget = forms.PasswordInput({"autocomplete": "new-password"})
        if name in self.channel.lost_secrets:
            field.help_text = "The stored one was encrypted with another key. Enter it again."
        elif getattr(self.channel, name):
            field.required, field.help_text = False, "One is stored. Leave this empty to keep it."
        else:
            field.help_text = f"{given.help_text} Never shown again."
        return field

    def _with_kept_secrets(self, data: QueryDict) -> QueryDict:
        data = data.copy()
        for name in SECRETS:
            with suppress(encryption.UnreadableSecret):
                kept = data.get(f"kept_{name}", "")
                data[name] = data.get(name) or encryption.decrypt(kept, TYPED)
        return data

    def keep_secrets(self) -> dict[str, str]:
        """Hidden fields that carry good secrets, encrypted, past an error in another field."""
        kept = {}
        for name in SECRETS:
            if self.is_bound and (secret := self.cleaned_data.get(name)):
                kept[f"kept_{name}"] = encryption.encrypt(secret, TYPED)
                self.fields[name].required = False
                self[name].help_text = "What you entered is kept. Leave this empty to use it."
        return kept

    def clean_name(self) -> str:
        name = " ".join(self.cleaned_data["name"].split())
        if Channel.objects.filter(name=name).exclude(pk=self.channel.pk).exists():
            raise forms.ValidationError("Another channel has this name.")
        return name

    def clean(self) -> dict[str, Any]:
        for name, given in self.inputs.items():
            if value := self.cleaned_data.get(name):
                try:
                    self.cleaned_data[name] = given.clean(value)
                except forms.ValidationError as error:
                    self.add_error(name, error)
        return self.cleaned_data
