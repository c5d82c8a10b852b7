"""Check a config, or diagnose saved AWS output. Neither changes anything, so viewers may."""

from __future__ import annotations

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone

from capacity.core.documents import InputError
from capacity.readers.load import Loaded
from capacity.reports.diagnosis.result import Result, distinct_pools, scope_label
from dashboard.models import Scope
from dashboard.services.sources import freshness, uploads

MAX_UPLOAD_MIB = 64
MAX_FINDINGS_SHOWN = 200
MAX_POOLS_SHOWN = 500
PASTED = "pasted text"


class FilesInput(forms.FileInput):
    allow_multiple_selected = True


class FilesField(forms.Field):
    widget = FilesInput


class FilesForm(forms.Form):
    text = forms.CharField(
        label="Paste",
        required=False,
        strip=False,
        widget=forms.Textarea({"rows": 12, "class": "mono", "spellcheck": "false"}),
    )
    uploads = FilesField(
        label="Or choose files",
        required=False,
        help_text=f"They are read together, up to 100 files and {MAX_UPLOAD_MIB} MiB.",
    )

    def clean(self) -> None:
        uploads = self.cleaned_data.get("uploads") or []
        if sum(upload.size for upload in uploads) > MAX_UPLOAD_MIB * 2**20:
            raise forms.ValidationError(
                f"The files are over {MAX_UPLOAD_MIB} MiB. Run `nodegap diagnose` on them instead."
            )
        if not (uploads or self.cleaned_data.get("text", "").strip() or self.errors):
            raise forms.ValidationError("Paste some text or choose files.")

    def load(self) -> Loaded:
        files = [(upload.name, upload.read()) for upload in self.cleaned_data["uploads"] or []]
        if (text := self.cleaned_data["text"]).strip():
            # A paste often lacks the last line break, which would make it look cut short.
            files.append((PASTED, f"{text}\n".encode()))
        return uploads.load(files)

    def diagnose(self) -> Result:
        return uploads.on_their_own(self.load(), self.cleaned_data.get("at"))


class ConfigForm(FilesForm):
    scope = forms.ModelChoiceField(
        Scope.objects.exclude(observed_at=None).select_related("source").order_by("source__name"),
        label="Check against",
        required=False,
        empty_label="Nothing else: the files on their own",
        help_text="A source adds its reservations, subnets, offered types and prices.",
    )

    def diagnose(self) -> Result:
        scope = self.cleaned_data["scope"]
        return uploads.against(scope, self.load()) if scope else super().diagnose()


class DumpForm(FilesForm):
    at = forms.DateTimeField(
        label="Saved at (UTC)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="Left empty, the time is worked out from the files.",
    )


def check(request: HttpRequest) -> HttpResponse:
    return _page(request, ConfigForm, "check/config.html")


def upload(request: HttpRequest) -> HttpResponse:
    return _page(request, DumpForm, "check/dump.html")


def _page(request: HttpRequest, form_class: type[FilesForm], template: str) -> HttpResponse:
    form = form_class(request.POST, request.FILES) if request.method == "POST" else form_class()
    context: dict[str, Any] = {"form": form}
    if form.is_valid():
        try:
            context |= _shown(form.diagnose())
        except InputError as error:
            form.add_error(None, str(error))
        if scope := form.cleaned_data.get("scope"):
            context["freshness"] = freshness.Freshness([scope], timezone.now())
    return render(request, template, context, status=400 if form.errors else 200)


def _shown(result: Result) -> dict[str, Any]:
    findings = [
        (finding, d.ruled_out.get(finding.subject) if finding.severity == "error" else None)
        for d, finding in result.findings()
    ]
    pools = [
        (pool, d.health.get(pool.name) if pool.live else None, scope_label(d.snapshot))
        for d in result.diagnoses
        for pool in distinct_pools(d.snapshot)
    ]
    worst = findings[0][0].severity if findings else "info"
    return {
        "result": result,
        "tone": worst,
        "findings": findings[:MAX_FINDINGS_SHOWN],
        "more_findings": len(findings[MAX_FINDINGS_SHOWN:]),
        "pools": sorted(pools, key=lambda row: row[1] == "healthy")[:MAX_POOLS_SHOWN],
        "more_pools": len(pools[MAX_POOLS_SHOWN:]),
        "not_checked": [entry for d in result.diagnoses for entry in d.not_checked],
        "commands": "\n".join(result.commands),
    }
