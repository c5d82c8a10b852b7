"""Zips and folders on the check pages, and what an upload may cost."""

import gzip
import sys

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from capacity import uploads
from dashboard.views import checks
from tests.support import expanding
from tests.support.cases import case_input
from tests.support.uploads import WITH_MODULE, zipped

pytestmark = pytest.mark.django_db
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="the caps are Linux's")


@pytest.mark.parametrize("slash", ["/", "\\"])
def test_a_zip_keeps_the_paths_that_a_local_module_needs(admin_client, slash):
    files = {path.replace("/", slash): text for path, text in WITH_MODULE.items()}
    response = admin_client.post("/check/", {"uploads": zipped(files)})
    ((finding, _),) = response.context["findings"]
    assert (finding.rule, str(finding.location)) == (
        "type-order-costly",
        "infra.zip/infra/main.tf:3",
    )


def test_a_zip_of_a_dump_with_gzipped_files(admin_client):
    paths = case_input("placement-group-11-of-16").iterdir()
    files = {f"dump/{path.name}.gz": gzip.compress(path.read_bytes()) for path in paths}
    assert "$156.06" in admin_client.post("/upload/", {"uploads": zipped(files)}).text


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: zipped({"a.json": " " * 2**21}), "over the limit of 1 MiB"),
        (lambda: zipped({f"{n}.json": "{}" + " " * 2**19 for n in range(3)}), "together"),
        (lambda: SimpleUploadedFile("a.gz", gzip.compress(b" " * 2**21)), "when unpacked"),
        (lambda: SimpleUploadedFile("a.zip", zipped(WITH_MODULE).read()[:99]), "cut short"),
        (lambda: zipped({}), "Nothing could be read"),
        (lambda: zipped({"../../a.tf": "locals {}"}), "Nothing could be read"),
    ],
)
def test_bad_archives_are_refused(admin_client, monkeypatch, make, message):
    monkeypatch.setattr(checks, "MAX_UPLOAD_MIB", 1)
    response = admin_client.post("/check/", {"uploads": make()})
    assert (response.status_code, message in response.text) == (400, True)


def test_a_folder_without_its_paths_is_refused(admin_client):
    response = admin_client.post("/check/", {"folder": SimpleUploadedFile("main.tf", b"locals {}")})
    assert "its paths were not sent" in response.text


def test_an_expanding_config_is_not_checked(admin_client):
    response = admin_client.post("/check/", {"text": expanding.KNOWN["upper"]["main.tf"]})
    assert any("limit on evaluation" in x.reason for x in response.context["not_checked"])


@on_linux
def test_the_cap_on_memory(admin_client, monkeypatch):
    monkeypatch.setattr(uploads, "LEAST_SECONDS", 60)
    response = admin_client.post("/upload/", {"uploads": zipped({"a.json": "[" + "[]," * 10**7})})
    assert (response.status_code, "MiB of memory" in response.text) == (400, True)


@on_linux
def test_the_cap_on_time(admin_client, monkeypatch):
    monkeypatch.setattr(uploads, "LEAST_SECONDS", 1)
    files = {"a.yaml": "- a\n" * 2 * 10**6}
    response = admin_client.post("/check/", {"uploads": zipped(files)})
    assert (response.status_code, "exceeds the limit of 1 s" in response.text) == (400, True)


def test_101_files_get_their_own_message(admin_client):
    files = [SimpleUploadedFile(f"{n}.json", b"{}") for n in range(101)]
    response = admin_client.post("/upload/", {"uploads": files})
    assert (response.status_code, "100 single files" in response.text) == (400, True)
    assert "ALLOWED_HOSTS" not in response.text
