"""How a real kube-apiserver is reached, and what each ClusterRole lets a poll read and keep."""

import json
import select
import socket
import socketserver
import sys
import threading
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from capacity.collect.access import Access
from capacity.collect.kubernetes import add_clusters, plugin
from capacity.collect.kubernetes.kinds import NODES, OPTIONAL_KINDS, WORKLOAD_KINDS
from capacity.core.coverage import ResourceType, Status
from capacity.core.documents import Collection
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.control_plane import control_plane, wait_for
from tests.support.kube import config_map, event, node, thing

ROLE = Path(__file__).resolve().parents[2] / "deploy/cluster-role.yaml"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
SINCE_0_1_0 = {"events", "configmaps", "nodeclasses"}
DISCOVERY = "--node-group-auto-discovery=asg:tag=k8s.io/cluster-autoscaler/enabled"


@pytest.fixture(scope="module")
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        for name in ("nodegap", "older"):
            role, binding = yaml.safe_load_all(ROLE.read_text().replace("nodegap", name))
            for rule in role["rules"] if name == "older" else ():
                rule["resources"] = sorted({*rule["resources"]} - SINCE_0_1_0)
            role["rules"] = [rule for rule in role["rules"] if rule["resources"]]
            started.call("POST", f"{RBAC}/clusterroles", role)
            started.call("POST", f"{RBAC}/clusterrolebindings", binding)
        started.call("POST", "/api/v1/nodes", node())
        wait_for(lambda: started.serves("/api/v1/nodes", "older"))
        yield started


def poll(kubeconfig):
    collection = Collection(None, "us-east-1", datetime.now(UTC), [], {})
    add_clusters(collection, Access(), kubeconfig)
    return collection


def reading(kubeconfig):
    return poll(kubeconfig).coverage[ResourceType.KUBERNETES]


def test_the_role_allows_exactly_what_is_listed():
    role, _ = yaml.safe_load_all(ROLE.read_text())
    allowed = {(r["apiGroups"][0], name) for r in role["rules"] for name in r["resources"]}
    kinds = (NODES, *WORKLOAD_KINDS, *OPTIONAL_KINDS.values())
    assert allowed == {(kind.versions[0].rpartition("/")[0], kind.plural) for kind in kinds}
    assert {verb for rule in role["rules"] for verb in rule["verbs"]} == {"list"}


def test_events_config_maps_and_flags_are_read_without_their_secrets(plane):
    aws_auth = config_map(
        "aws-auth",
        mapRoles="- {rolearn: a, username: hunter2, groups: [hunter2]}",
        mapUsers="hunter2",
    )
    autoscaler = {"name": "main", "image": "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0"}
    autoscaler["args"] = [DISCOVERY, "--token=hunter2"]
    made = [
        ("kube-system/configmaps", aws_auth),
        ("kube-system/configmaps", config_map("other", status="hunter2")),
        ("default/configmaps", config_map("cluster-autoscaler-status", "default", status="a: b")),
        ("default/events", event("NotTriggerScaleUp", "pod didn't trigger scale-up")),
        ("default/events", event("FailedPostStartHook", "hunter2", source="kubelet")),
        ("default/pods", thing("v1", "Pod", "ca", {"nodeName": "n", "containers": [autoscaler]})),
    ]
    for path, item in made:
        plane.call("POST", f"/api/v1/namespaces/{path}", item)

    collection = poll(plane.kubeconfig("reader"))
    kept = json.dumps([document.data for document in collection.documents])
    assert all(collection.coverage[kind].ok for kind in OPTIONAL_KINDS)
    assert "hunter2" not in kept
    assert all(word in kept for word in ("aws-auth", "cluster-autoscaler-status", DISCOVERY))
    state = read_collection(collection).kubernetes
    assert [(e.reason, e.source, e.cluster) for e in state.events] == [
        ("NotTriggerScaleUp", "cluster-autoscaler", "lab")
    ]
    assert state.was_read("Event", "lab")
    assert not state.was_read("Event", "another")
    assert not plane.serves("/api/v1/namespaces/kube-system/configmaps", "reader")


def test_the_role_of_0_1_0_shows_the_new_kinds_as_not_read_and_blinds_no_rule(plane):
    older, newer = (read_collection(poll(plane.kubeconfig(name))) for name in ("older", "reader"))
    assert older.has(ResourceType.KUBERNETES)
    assert {older.reading(kind).status for kind in OPTIONAL_KINDS} == {Status.DENIED}
    assert "cluster-role.yaml" in older.reading(ResourceType.KUBERNETES_EVENTS).detail
    assert not older.kubernetes.was_read("Event", "lab")
    assert diagnose(older).blind_rules == diagnose(newer).blind_rules
    assert diagnose(older).health == diagnose(newer).health


@contextmanager
def proxy_to(port):
    """An HTTP and SOCKS5 proxy that leads to one loopback port, whatever is asked of it."""

    class Tunnel(socketserver.BaseRequestHandler):
        def handle(self):
            near = self.request
            if near.recv(4096).startswith(b"CONNECT"):
                near.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                near.sendall(b"\x05\x00")
                near.recv(4096)
                near.sendall(b"\x05\x00\x00\x01" + bytes(6))
            with socket.create_connection(("127.0.0.1", port)) as far, suppress(OSError):
                while data := (ready := select.select([near, far], [], [])[0][0]).recv(65536):
                    (far if ready is near else near).sendall(data)

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Tunnel) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@pytest.mark.parametrize("scheme", ["http", "socks5"])
@pytest.mark.parametrize("name", [None, "api.lab.example"])
def test_a_cluster_is_reached_through_its_proxy_url(plane, scheme, name):
    with socket.socket() as closed, proxy_to(plane.port) as port:
        closed.bind(("127.0.0.1", 0))
        host = "localhost" if name else "127.0.0.1"
        keys = {"server": f"https://{host}:{closed.getsockname()[1]}", "tls-server-name": name}
        assert not reading(plane.kubeconfig("reader", keys)).ok
        keys["proxy-url"] = f"{scheme}://127.0.0.1:{port}"
        assert reading(plane.kubeconfig("reader", keys)).detail == ""


def test_the_certificate_is_checked_against_tls_server_name(plane):
    keys = {"server": f"https://localhost:{plane.port}"}
    assert "certificate is not trusted" in reading(plane.kubeconfig("reader", keys)).detail
    assert reading(plane.kubeconfig("reader", keys | {"tls-server-name": "api.lab.example"})).ok
    assert reading(plane.kubeconfig("reader", keys | {"insecure-skip-tls-verify": True})).ok


def as_plugin(program):
    version = "client.authentication.k8s.io/v1"
    return {"apiVersion": version, "command": sys.executable, "args": ["-c", program]}


def test_a_plugin_may_issue_a_certificate_and_a_token_may_stand_in_a_file(plane):
    status = {"clientCertificateData": plane.certificate.read_text()}
    status["clientKeyData"] = plane.key.read_text()
    program = f"print({json.dumps({'status': status})!r})"
    assert reading(plane.kubeconfig("other", exec=as_plugin(program))).ok
    (plane.folder / "token").write_text("reader\n")
    assert reading(plane.kubeconfig("other", tokenFile="token")).ok


def test_a_plugin_that_hangs_is_ended(plane, monkeypatch):
    monkeypatch.setattr(plugin, "EXEC_SECONDS", 0.2)
    hanging = as_plugin("import time; time.sleep(60)  # hunter2")
    detail = reading(plane.kubeconfig("other", exec=hanging)).detail
    assert detail == "lab: the credential plugin did not finish"


@pytest.mark.parametrize(
    "keys",
    [{"server": None}, {"insecure-skip-tls-verify": "x"}, {"proxy-url": "ftp://u:hunter2@x"}],
)
def test_a_bad_setting_is_reported_without_its_secret(plane, keys):
    found = reading(plane.kubeconfig("reader", keys))
    assert found.status is Status.FAILED
    assert "hunter2" not in found.detail
