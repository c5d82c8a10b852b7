"""Real PostgreSQL and Redis servers on loopback, which a test may stop and start again."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import pytest
import redis

from tests.support.programs import free_port, require


def wait_for(condition, what, seconds=120, slowest=0.4):
    """The condition's first true value. The limit is generous, since it only matters on failure."""
    deadline, pause = time.monotonic() + seconds, 0.05
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
        pause = min(pause * 1.2, slowest)  # many conditions open a database connection each time
    return value


class Server:
    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="nodegap-server-"))
        self.options = {"cwd": self.folder, "stdout": subprocess.DEVNULL}

    def start(self):
        self.process = subprocess.Popen(self.command, stderr=subprocess.DEVNULL, **self.options)
        wait_for(self._answers, f"{self.command[0]} to start")

    def crash(self):
        self.process.send_signal(self.CRASH)
        self.process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _answers(self):
        assert self.process.poll() is None, f"{self.command[0]} has exited"
        try:
            return self.ping()
        except (psycopg.OperationalError, redis.RedisError):
            return False


class Postgres(Server):
    CRASH = signal.SIGQUIT  # stops its children too, and recovers from the log when it starts

    def __init__(self):
        initdb, server = (require(x, "apt-get install postgresql") for x in ("initdb", "postgres"))
        super().__init__()
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            nobody = pwd.getpwnam("nobody")
            os.chown(self.folder, nobody.pw_uid, nobody.pw_gid)
            self.options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        create = [initdb, "-D", ".", "-U", "nodegap", "-A", "trust", "-E", "UTF8", "--no-locale"]
        subprocess.run([*create, "--no-sync"], check=True, **self.options)
        self.command = [server, "-D", ".", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def url(self, database="postgres"):
        return f"postgres://nodegap@127.0.0.1:{self.port}/{database}"

    def ping(self):
        with psycopg.connect(self.url()):
            return True

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Server):
    CRASH = signal.SIGKILL

    def __init__(self):
        server = require("redis-server", "apt-get install redis-server")
        super().__init__()
        self.url = f"redis://127.0.0.1:{self.port}/0"
        self.command = [server, "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def ping(self):
        with redis.Redis.from_url(self.url) as client:
            return client.ping()


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as server:
        yield server


@pytest.fixture
def broker():
    with Redis() as server:
        yield server
