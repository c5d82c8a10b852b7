import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from capacity.collect.ray import add_ray
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection
from capacity.readers.assemble import read_collection
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT, case_input
from tests.support.config_files import found

GANG = "gang-unfulfillable"
GROUP = {"placement_group_id": "1", "state": "PENDING", "bundles": [{"unit_resources": {"GPU": 1}}]}


def page(records, total):
    result = {"result": records, "total": total, "num_after_truncation": len(records)}
    return json.dumps({"result": True, "data": {"result": result}})


def poll(code, body):
    class Dashboard(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            self.end_headers()
            self.wfile.write((body if "placement_groups" in self.path else page([], 0)).encode())

    collection = Collection(None, "us-west-2", AT, [], {})
    with HTTPServer(("127.0.0.1", 0), Dashboard) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        add_ray(collection, f"http://127.0.0.1:{server.server_port}")
        server.shutdown()
    config = load_paths([case_input("ray-custom-resource") / "cluster.yaml"]).documents
    return diagnose(read_collection(collection, config))


def test_a_pending_group_is_judged_and_its_removal_clears_it():
    (finding,) = found(poll(200, page([GROUP], 1)), GANG)
    assert poll(200, page([], 0)).clears(finding.subject, GANG)


@pytest.mark.parametrize(
    ("code", "body", "status"),
    [
        (500, "", Status.FAILED),
        (401, "", Status.DENIED),
        (200, "<html>", Status.FAILED),
        (200, page([], 20_000), Status.PARTIAL),
    ],
)
def test_a_failed_read_clears_nothing(code, body, status):
    diagnosis = poll(code, body)
    assert diagnosis.snapshot.reading(ResourceType.RAY).status is status
    assert not diagnosis.clears("tune/placement-group-0", GANG)
