"""A backup opens whole in either database, and work goes on from it."""

import sqlite3
from contextlib import closing

from tests.support.installation import told
from tests.support.polls import BROKEN, HEALTHY


def contents(path):
    with closing(sqlite3.connect(path)) as file:
        names = file.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        tables = {name for (name,) in names} - {"django_migrations", "sqlite_sequence"}
        return {name: file.execute(f"SELECT count(*) FROM {name}").fetchone() for name in tables}


def test_from_sqlite_to_postgresql_and_back(site, replay, postgres):
    replay.show(BROKEN)
    site.run("source", "add", "prod", "--region", "us-east-1")
    site.run("poll")
    evidence = "SELECT id, started_at, summary, json_extract(evidence, '$.finding.fix.snippet')"
    before = site.query(f"{evidence} FROM dashboard_incident")
    site.run("backup", "first")
    assert (site.folder / "first").stat().st_mode & 0o077 == 0

    site.use(postgres)
    site.run("restore", "first")
    site.run("backup", "second")
    assert contents(site.folder / "first") == contents(site.folder / "second")
    replay.show(HEALTHY)
    site.run("poll")
    assert (site.states(), len(told(replay))) == (["resolved"], 2)

    site.settings |= {"DATABASE_URL": "", "NODEGAP_DATA_DIR": str(site.folder / "elsewhere")}
    site.run("restore", "second")
    assert site.query(f"{evidence} FROM dashboard_incident") == before
