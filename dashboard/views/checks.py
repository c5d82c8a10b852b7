"""Check a config, or diagnose saved AWS output. Neither changes anything, so viewers may."""

from __future__ import annotations

import io
from typing import Any

from django import forms
from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from pydantic import NonNegativeInt, TypeAdapter, ValidationError

from capacity.core.documents import InputError
from capacity.readers.load.folders import PASSED_OVER
from capacity.uploads import Upload
from dashboard import examples
from dashboard.models import Scope
from dashboard.services.sources import freshness, uploads

MAX_UPLOAD_MIB = 64
MAX_FILES = settings.DATA_UPLOAD_MAX_NUMBER_FILES
PASTED = "pasted text"
_FOLDER_INDEX = TypeAdapter(list[tuple[str, NonNegativeInt]])  # paths and sizes, from upload.js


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
        widget=FilesInput({"data-most": MAX_FILES}),
        help_text=f"Up to {MAX_FILES} files, or a zip of any number.",
    )
    folder = FilesField(
        label="Or choose a folder",
        required=False,
        widget=FilesInput({"webkitdirectory": True, "data-passed-over": " ".join(PASSED_OVER)}),
        help_text="A folder or a zip keeps its paths, which local Terraform modules need. "
        f"Everything is read together, up to {MAX_UPLOAD_MIB} MiB unpacked.",
    )

    def clean(self) -> None:
        sent = [*self._sent("uploads"), *self._sent("folder")]
        if sum(upload.size for upload in sent) > MAX_UPLOAD_MIB * 2**20:
            raise forms.ValidationError(
                f"The files are over {MAX_UPLOAD_MIB} MiB. Run `nodegap diagnose` on them instead."
            )
        if not (sent or self.cleaned_data.get("text", "").strip() or self.errors):
            raise forms.ValidationError("Paste some text or choose files.")

    def _sent(self, field: str) -> list[Any]:
        return self.cleaned_data.get(field) or []

    def _folder_files(self) -> list[tuple[str, bytes]]:
        if not (sent := self._sent("folder")):
            return []
        try:
            index = _FOLDER_INDEX.validate_json(self.data.get("folder_index", ""))
        except ValidationError:
            index = []
        if len(sent) > 1 or not index or sum(size for _, size in index) != sent[0].size:
            raise InputError("The folder", "its paths were not sent. Choose a zip of it instead")
        packed = io.BytesIO(sent[0].read())
        return [(path, packed.read(size)) for path, size in index]

    def upload(self) -> Upload:
        files = [(upload.name, upload.read()) for upload in self._sent("uploads")]
        files += self._folder_files()
        if (text := self.cleaned_data["text"]).strip():
            # A paste often lacks the last line break, which would make it look cut short.
            files.append((PASTED, f"{text}\n".encode()))
        return Upload(files, MAX_UPLOAD_MIB * 2**20, self.cleaned_data.get("at"))


class ConfigForm(FilesForm):
    scope = forms.ModelChoiceField(
        Scope.objects.exclude(observed_at=None).select_related("source").order_by("source__name"),
        label="Check against",
        required=False,
        empty_label="Nothing else: the files on their own",
        help_text="A source adds its reservations, subnets, offered types and prices.",
    )


class DumpForm(FilesForm):
    at = forms.DateTimeField(
        label="Saved at (UTC)",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local"}),
        help_text="Left empty, the time is worked out from the files.",
    )


def check(request: HttpRequest) -> HttpResponse:
    name = request.GET.get("example", "")
    if request.method == "POST" or name not in examples.TITLES:
        return _page(request, ConfigForm, "check/config.html")
    files = examples.files(name)
    context = {
        "form": ConfigForm(),
        "examples": examples.TITLES,
        "example": examples.TITLES[name],
        "example_files": [(path, content.decode()) for path, content in files],
    }
    try:
        context |= vars(uploads.diagnose(Upload(files, MAX_UPLOAD_MIB * 2**20)))
    except InputError as error:  # other checks may be keeping the server busy
        messages.error(request, str(error))
    return render(request, "check/config.html", context)


def upload(request: HttpRequest) -> HttpResponse:
    return _page(request, DumpForm, "check/dump.html")


def _page(request: HttpRequest, form_class: type[FilesForm], template: str) -> HttpResponse:
    form = form_class(request.POST, request.FILES) if request.method == "POST" else form_class()
    context: dict[str, Any] = {"form": form, "examples": examples.TITLES}
    if form.is_valid():
        scope = form.cleaned_data.get("scope")
        try:
            context |= vars(uploads.diagnose(form.upload(), scope))
        except InputError as error:
            form.add_error(None, str(error))
        if scope:
            context["freshness"] = freshness.Freshness([scope], timezone.now())
    return render(request, template, context, status=400 if form.errors else 200)
