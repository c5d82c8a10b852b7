import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from capacity.collect.capture import write_capture
from capacity.collect.ray import add_ray
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection
from capacity.readers.assemble import read_collection
from capacity.readers.load import load_paths
from dashboard.models import Source
from dashboard.services import sources
from tests.support.cases import AT, case_input

TOKEN = "4f1c0ffee5ecre7"
CASE = case_input("ray-no-gpu-capacity")


class Dashboard(BaseHTTPRequestHandler):
    def do_GET(self):
        given, wanted = self.headers["Authorization"], self.server.authorization
        self.send_response(200 if given == wanted else 403 if given and wanted else 401)
        self.end_headers()
        data = {"result": {"result": []}, "clusterStatus": (CASE / "status.txt").read_text()}
        self.wfile.write(json.dumps({"result": True, "data": data}).encode())


@pytest.fixture
def dashboard(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH"):
        monkeypatch.delenv(name, raising=False)
    with HTTPServer(("127.0.0.1", 0), Dashboard) as server:
        server.authorization, server.host = f"Bearer {TOKEN}", f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


def read(url, token_file=None):
    collection = Collection(None, "us-west-2", AT, [], {})
    add_ray(collection, url, token_file)
    assert TOKEN not in repr(collection)
    return collection, collection.coverage[ResourceType.RAY]


@pytest.mark.parametrize("way", ["flag", "RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH", "home"])
def test_the_token_is_found_where_ray_looks(dashboard, monkeypatch, tmp_path, way):
    file = tmp_path / (".ray/auth_token" if way == "home" else "ray/token")
    file.parent.mkdir()
    file.write_text(f"{TOKEN}\r\n")
    if way.isupper():
        monkeypatch.setenv(way, str(file) if way.endswith("PATH") else TOKEN)
    collection, reading = read(f"http://{dashboard.host}", str(file) if way == "flag" else None)
    assert reading.ok
    snapshot = read_collection(collection, load_paths([CASE / "cluster.yaml"]).documents)
    assert [(p.name, p.unfilled) for p in snapshot.pools if p.live] == [("tune/worker", 5)]


@pytest.mark.parametrize("url", ["http://{t}@{h}", "http://ray:{t}@{h}/", "http://{h}/?token={t}"])
def test_a_token_in_the_url_is_used_and_never_kept(db, dashboard, tmp_path, url):
    url = url.format(t=TOKEN, h=dashboard.host)
    collection, reading = read(url)
    assert reading.ok
    write_capture(collection, tmp_path / "capture")
    assert not [path for path in (tmp_path / "capture").iterdir() if TOKEN in path.read_text()]
    with pytest.raises(sources.SourceError, match="--ray-token-file") as refusal:
        sources.add("prod", ["us-east-1"], ray_url=url)
    assert TOKEN not in str(refusal.value)


def test_a_source_stores_only_the_path(db, tmp_path):
    with pytest.raises(sources.SourceError, match="not the token"):
        sources.add("prod", ["us-east-1"], ray_url="http://127.0.0.1:9", ray_token_file=TOKEN)
    (file := tmp_path / "token").write_text(TOKEN)
    sources.add("prod", ["us-east-1"], ray_url="http://127.0.0.1:9", ray_token_file=str(file))
    assert Source.objects.get().ray_token_file == str(file)


@pytest.mark.parametrize(
    ("token", "file", "words"),
    [
        ("", None, "wants a token"),
        (f"{TOKEN}0", None, "refused the token"),
        (f"{TOKEN}\nmore", None, "one word"),
        ("", TOKEN, "cannot be read"),
    ],
)
def test_a_refusal_says_why_without_the_token(dashboard, monkeypatch, token, file, words):
    monkeypatch.setenv("RAY_AUTH_TOKEN", token)
    _, reading = read(f"http://{dashboard.host}", file)
    assert reading.status is Status.DENIED
    assert words in reading.detail


def test_a_dashboard_that_wants_no_token_is_sent_none(dashboard, monkeypatch):
    monkeypatch.setenv("RAY_AUTH_TOKEN", TOKEN)
    dashboard.authorization = None
    assert read(f"http://{dashboard.host}")[1].ok
