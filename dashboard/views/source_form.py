"""The form that adds or edits a source. services.sources decides what is valid."""

from __future__ import annotations

from typing import Any

from django import forms

from dashboard.models import Source
from dashboard.services import sources


def _text(label: str, help_text: str, *, required: bool = False) -> forms.CharField:
    plain = forms.TextInput({"autocomplete": "off", "autocapitalize": "off", "spellcheck": "false"})
    return forms.CharField(
        label=label, help_text=help_text, required=required, max_length=2048, widget=plain
    )


class SourceForm(forms.Form):
    name = _text("Name", "Shown on pages and in alerts. It cannot be changed.", required=True)
    regions = _text(
        "Regions", "Such as us-east-1, eu-west-1. Or all, for every enabled region.", required=True
    )
    organization = forms.BooleanField(
        label="Watch every account of the Organization",
        help_text="Needs credentials of the management account or a delegated administrator.",
        required=False,
    )
    role_name = _text("Role name", "For an Organization: the role to assume in each account.")
    excluded_accounts = _text("Excluded accounts", "For an Organization: account ids to leave out.")
    profile = _text(
        "Profile", "An AWS or SSO profile on the server. Leave empty for its default credentials."
    )
    role_arn = _text("Role ARN", "A role to assume with those credentials, for another account.")
    external_id = _text("External id", "If the role asks for one.")
    account_id = _text(
        "Expected account id",
        "Nothing is read if the credentials belong to another account. If empty, it is "
        "taken from the credentials.",
    )
    ray_url = _text("Ray dashboard URL", "Optional, such as http://ray-head:8265.")
    kubernetes = forms.BooleanField(
        label="Read the account's EKS clusters too",
        help_text="Shows nodes that never joined and pods that do not fit.",
        required=False,
    )

    def __init__(self, data: Any = None, source: Source | None = None) -> None:
        super().__init__(data)
        self.source = source
        if source:
            self.initial = {name: getattr(source, name, None) for name in self.fields}
            self.initial["regions"] = ", ".join(sources.regions_of(source))
            self.initial["excluded_accounts"] = ", ".join(source.excluded_accounts)
            self.initial["organization"] = source.is_organization
            self.fields["name"].disabled = self.fields["organization"].disabled = True

    def clean_regions(self) -> list[str]:
        return str(self.cleaned_data["regions"]).replace(",", " ").split()

    def clean_excluded_accounts(self) -> list[str]:
        return str(self.cleaned_data["excluded_accounts"]).replace(",", " ").split()

    def clean_account_id(self) -> str:
        given, source = str(self.cleaned_data["account_id"]), self.source
        if source and source.account_id and not given and sources.has_history(source):
            raise forms.ValidationError(
                f"This source holds the history of account {source.account_id}, so the id cannot "
                "be emptied. To watch another account, add another source."
            )
        return given

    def arguments(self) -> dict[str, Any]:
        """For `sources.add`. Paths on the server are set only from the command line, and kept."""
        given = dict(self.cleaned_data)
        if self.source:
            given["replace"] = True
            given["kubeconfig"] = self.source.kubeconfig if given["kubernetes"] else ""
            given["ray_config"] = self.source.ray_config if given["ray_url"] else ""
            if given["ray_url"] == self.source.ray_url:  # a token never follows to another address
                given["ray_token_file"] = self.source.ray_token_file
        return given
