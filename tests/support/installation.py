"""One installation of nodegap, driven through real processes as a user would."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import sysconfig
from contextlib import closing, suppress

import psycopg
import pytest

from tests.support.programs import ROOT


class Installation:
    def __init__(self, folder, **settings):
        self.folder, self._processes = folder, []
        self.settings = {
            "NODEGAP_DATA_DIR": str(folder / "data"),
            "NODEGAP_PENDING_SECONDS": "0",
            "NODEGAP_RECOVERY_SECONDS": "0",
            "NODEGAP_DIGEST_HOUR": "off",
        } | settings

    def use(self, postgres, broker=None):
        self.settings |= {
            "DATABASE_URL": postgres.new_database(),
            "REDIS_URL": broker.url if broker else "",
            "NODEGAP_SECRET_KEY": "a key that only tests use, and that is long enough to pass",
            "NODEGAP_ALLOWED_HOSTS": "127.0.0.1",
        }

    def start(self, *words, module="dashboard", **options):
        return self.spawn([sys.executable, "-m", module, *map(str, words)], **options)

    def spawn(self, command, **options):
        """A process in a group of its own. Its output goes to the files `.out` and `.err`."""
        path = os.pathsep.join((sysconfig.get_path("scripts"), os.environ["PATH"]))
        environment = os.environ | {"PYTHONPATH": str(ROOT), "PATH": path} | self.settings
        environment.pop("DJANGO_SETTINGS_MODULE", None)
        out, err = (self.folder / f"{len(self._processes)}.{end}" for end in ("out", "err"))
        with out.open("w") as stdout, err.open("w") as stderr:
            process = subprocess.Popen(
                command,
                cwd=self.folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **options,
            )
        process.out, process.err = out, err
        self._processes.append(process)
        return process

    def celery(self, *words):
        return self.start("-A", "dashboard", *words, module="celery")

    def run(self, *words, expect=0, **options):
        process = self.start(*words, **options)
        assert process.wait() == expect, process.err.read_text()
        return process.out.read_text() + process.err.read_text()

    def incidents(self):
        return json.loads(self.run("incidents", "--format", "json"))

    def connect(self):
        if url := self.settings.get("DATABASE_URL"):
            return psycopg.connect(url)
        return sqlite3.connect(self.folder / "data/nodegap.sqlite3", timeout=60)

    def query(self, statement):
        with closing(self.connect()) as connection, connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def count(self, table, where="1 = 1"):
        return self.query(f"SELECT count(*) FROM dashboard_{table} WHERE {where}")[0][0]

    def states(self):
        return [state for (state,) in self.query("SELECT state FROM dashboard_incident")]

    def logs(self):
        return "".join(p.out.read_text() + p.err.read_text() for p in self._processes)

    def kill(self, process):
        """kill -9, of its children too."""
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    def close(self):
        for process in self._processes:
            if process.returncode is None:
                self.kill(process)


@pytest.fixture
def site(tmp_path, replay):
    """Reads the replay server, and alerts into its Slack stand-in."""
    installation = Installation(tmp_path, NODEGAP_SLACK_WEBHOOK_URL=f"{replay.url}/slack/hook")
    yield installation
    installation.close()
    print(installation.logs())  # shown if the test failed


def told(replay):
    """The first line of each Slack message about the cases' pool."""
    return [message["text"] for message in replay.slack if "study/workers" in message["text"]]
