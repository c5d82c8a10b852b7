"""A real etcd, kube-apiserver and kube-scheduler, all on loopback."""

import ssl
import subprocess
import time
from contextlib import ExitStack, contextmanager

import urllib3
import yaml

from tests.support.programs import free_port, require

INSTALL = "micromamba install -c conda-forge kubernetes-server etcd"
TOKENS = 'admin,admin,1,"system:masters"\nreader,reader,2,"nodegap"\nnobody,nobody,3\n'
TOKENS += 'older,older,4,"older"\n'


def wait_for(probe, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := probe()):
        assert time.monotonic() < deadline, "the control plane did not answer in time"
        time.sleep(0.01)
    return result


class ControlPlane:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.certificate, self.key = folder / "tls.crt", folder / "tls.key"
        subprocess.run(
            [
                *(require("openssl", "apt install openssl"), "req", "-x509", "-nodes"),
                *("-newkey", "rsa:2048", "-subj", "/O=nodegap/CN=reader"),
                *("-addext", "subjectAltName=IP:127.0.0.1,DNS:api.lab.example"),
                *("-keyout", self.key, "-out", self.certificate),
            ],
            check=True,
            capture_output=True,
        )
        self.http = urllib3.PoolManager(
            ssl_context=ssl.create_default_context(cafile=self.certificate),
            headers={"Authorization": "Bearer admin"},
            retries=False,
            timeout=30,
        )

    def call(self, method, path, body=None):
        answer = self.http.request(method, self.url + path, json=body)
        assert answer.status < 300, answer.data
        return answer.json()

    def create(self, item):
        """A custom object with its status, after defining its kind if need be. Gives its path."""
        group, _, version = item["apiVersion"].partition("/")
        plural = item["kind"].lower() + ("es" if item["kind"].endswith("s") else "s")
        path = f"/apis/{item['apiVersion']}/{plural}"
        if not self.serves(path):
            anything = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
            served = {"served": True, "storage": True, "schema": {"openAPIV3Schema": anything}}
            spec = {"group": group, "scope": "Cluster", "versions": [{"name": version} | served]}
            spec["names"] = {"kind": item["kind"], "plural": plural}
            approved = {"api-approved.kubernetes.io": "unapproved, a test"}
            metadata = {"name": f"{plural}.{group}", "annotations": approved}
            definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
            self.call("POST", definitions, {"metadata": metadata, "spec": spec})
            wait_for(lambda: self.serves(path))
        return f"{path}/{self.call('POST', path, item)['metadata']['name']}"

    def serves(self, path, token="admin"):
        try:
            headers = {"Authorization": f"Bearer {token}"}
            return self.http.request("GET", self.url + path, headers=headers).status == 200
        except urllib3.exceptions.HTTPError:
            time.sleep(0.1)
            return False

    def kubeconfig(self, name, cluster_keys=(), **user):
        cluster = {"server": self.url, "certificate-authority": self.certificate.name}
        cluster.update(cluster_keys)
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "lab", "user": "me"}}],
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": "me", "user": user or {"token": name}}],
        }
        path = self.folder / f"{name}.kubeconfig"
        path.write_text(yaml.safe_dump(config))
        return str(path)


@contextmanager
def _running(folder, program, options):
    command = [require(program, INSTALL), *(f"--{key}={value}" for key, value in options.items())]
    with (folder / f"{program}.log").open("w") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
        try:
            yield
        finally:
            process.kill()
            process.wait()


@contextmanager
def control_plane(folder):
    plane = ControlPlane(folder)
    (folder / "tokens.csv").write_text(TOKENS)
    clients, peers = (f"http://127.0.0.1:{free_port()}" for _ in range(2))
    etcd = {
        "listen-client-urls": clients,
        "advertise-client-urls": clients,
        "listen-peer-urls": peers,
        "initial-advertise-peer-urls": peers,
        "initial-cluster": f"default={peers}",
        "unsafe-no-fsync": "true",
    }
    api_server = {
        "etcd-servers": clients,
        "bind-address": "127.0.0.1",
        "advertise-address": "127.0.0.1",
        "secure-port": plane.port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.0.0.0/24",
        "tls-cert-file": plane.certificate,
        "tls-private-key-file": plane.key,
        "client-ca-file": plane.certificate,
        "service-account-key-file": plane.key,
        "service-account-signing-key-file": plane.key,
        "service-account-issuer": plane.url,
        "token-auth-file": "tokens.csv",
        "authorization-mode": "RBAC",
        "enable-admission-plugins": "ExtendedResourceToleration",  # as on EKS
        "disable-admission-plugins": "ServiceAccount,TaintNodesByCondition",
    }
    scheduler = {"kubeconfig": plane.kubeconfig("admin"), "secure-port": 0, "leader-elect": "false"}
    with ExitStack() as processes:
        processes.enter_context(_running(folder, "etcd", etcd))
        processes.enter_context(_running(folder, "kube-apiserver", api_server))
        wait_for(lambda: plane.serves("/readyz") and plane.serves("/api/v1/namespaces/default"))
        processes.enter_context(_running(folder, "kube-scheduler", scheduler))
        yield plane
