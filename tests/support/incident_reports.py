"""Incidents made by stored polls, and their reports as text."""

import io
import json
import shutil
from datetime import timedelta

import pytest
from pypdf import PdfReader

from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from dashboard.models import Incident, Source
from dashboard.services import sources
from dashboard.services.incidents import reports
from dashboard.services.polling import storing
from tests.support.cases import AT, case_input
from tests.support.store import store_case

SHORT, FIXED = "placement-group-11-of-16", "placement-group-removed"


@pytest.fixture(autouse=True)
def at_once(db, settings):
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0


def after(minutes):
    return AT + timedelta(minutes=minutes)


def incident_of(case, *minutes, **options):
    """Poll the case at AT, or at these minutes after it."""
    for minute in minutes or [0]:
        scope = store_case(case, after(minute), **options)
    return Incident.objects.filter(scope=scope).latest("pk")


def edited_incident(case, folder, replacements):
    """The case with some of its text replaced."""
    shutil.copytree(case_input(case), folder / "input")
    for path in (folder / "input").iterdir():
        text = path.read_text()
        for old, new in replacements.items():
            text = text.replace(old, json.dumps(new)[1:-1])
        path.write_text(text)
    (snapshot,) = assemble(load_paths([folder / "input"]).documents, AT)
    scope = sources.scope_for("prod", snapshot.region, Source.Kind.AWS, snapshot.account)
    storing.store_snapshot(scope, snapshot)
    return Incident.objects.get()


def text_of(incident, form, minute=0, redact=False):
    incident = Incident.objects.get(pk=incident.pk)
    content = reports.export(incident, form, redact=redact, now=after(minute))
    if form == "pdf":
        return "\n".join(page.extract_text() for page in PdfReader(io.BytesIO(content)).pages)
    return content.decode()


def json_of(incident, minute=0, redact=False):
    return json.loads(text_of(incident, "json", minute, redact))


def squeezed(text):
    """Without white space, which a PDF's line breaks add and take away."""
    return "".join(text.split())
