"""What users stored with a release opens whole in this version."""

import gzip
import json
from importlib import import_module
from io import StringIO
from pathlib import Path

import pytest
from django.core.management import call_command

from capacity.rules import RULES
from tests.released.make import KEY, lasting
from tests.released.python_names import members
from tests.support.cases import expected, faults
from tests.support.commands import diagnose_json
from tests.support.installation import Installation

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/stored.json"))
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
RENAMED_TABLES = {"mention": "notificationlog"}
OPEN_EVERY_PAGE = """
from django.test import Client
client = Client(headers={"host": "localhost"})
client.force_login(User.objects.get(username="operator"))
paths = ["/", "/ledger/", "/ledger/?tag=team", "/launches/", "/coverage/", "/reservations/"]
for name, model in (("incidents", Incident), ("pools", Pool), ("reservations", Reservation)):
    paths += [f"/{name}/{row.pk}/" for row in model.objects.all()]
assert [path for path in paths if client.get(path).status_code != 200] == []

from django.utils import timezone
from dashboard.services.reservations import ledger
from dashboard.services.sources.freshness import Freshness
stored = sum(sum(row.slot_seconds.values()) for row in LedgerMonth.objects.all())
for tag in ("", "team"):
    tally = ledger.read(Freshness([], timezone.now()), tag=tag)
    assert round(3600 * tally.reserved.hours) == stored
assert stored and ledger.tag_keys()
"""


def within(old, new):
    """Later versions may add keys."""
    if isinstance(old, dict):
        return all(key in new and within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return old == new


@each_release
@pytest.mark.slow
def test_its_database_opens_whole(release, tmp_path):
    site = Installation(tmp_path, **KEY)
    (tmp_path / "data").mkdir()
    database = gzip.decompress((release / "database.sqlite3.gz").read_bytes())
    (tmp_path / "data/nodegap.sqlite3").write_bytes(database)
    tables = site.query(
        "SELECT substr(name, 11) FROM sqlite_master WHERE type = 'table' AND name LIKE 'dashboard%'"
    )
    rows = {table: site.count(table) for (table,) in tables}

    assert within(json.loads((release / "stored.json").read_text()), lasting(site))
    assert {table: site.count(RENAMED_TABLES.get(table, table)) for table in rows} == rows
    site.run("manage", "shell", "--command", OPEN_EVERY_PAGE)


@each_release
def test_its_capture_gives_the_same_diagnosis(release):
    result = diagnose_json(release / "capture", at=None)
    assert list(faults(expected("placement-group-11-of-16"), result)) == []


@each_release
def test_its_model_classes_and_rule_ids_keep_their_names(release):
    released = json.loads((release / "python.json").read_text())
    for path, names in released["classes"].items():
        module, name = path.split(":")
        assert set(names) <= set(members(getattr(import_module(module), name))), path
    assert set(released["rules"]) <= {rule.id for rule in RULES}


@pytest.mark.django_db
def test_there_is_a_release_and_the_models_need_no_further_migration():
    assert RELEASES
    call_command("makemigrations", "--check", "--dry-run", stdout=StringIO())
