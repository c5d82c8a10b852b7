"""The Helm chart and its rules, judged by helm, kube-apiserver, promtool and the real processes."""

import json
import re
import subprocess
import tomllib
from contextlib import suppress
from pathlib import Path

import pytest
import urllib3
import yaml

from tests.support.control_plane import control_plane
from tests.support.installation import told
from tests.support.polls import BROKEN
from tests.support.programs import ROOT, free_port, require
from tests.support.servers import wait_for

CHART = ROOT / "deploy/helm/nodegap"
RULES = CHART / "files/prometheus-rules.yaml"
ROLE = "arn:aws:iam::111122223333:role/nodegap"
EVERYTHING = {
    "image": {"repository": "example.com/nodegap", "tag": "1", "pullSecrets": ["pull"]},
    "baseUrl": "https://nodegap.example.com",
    "requiredSecrets": {"DATABASE_URL": {"name": "database", "key": "uri"}},
    "settings": {"NODEGAP_POLL_SECONDS": 1, "NODEGAP_RECOVERY_SECONDS": 2_000_000},
    "sources": [{"name": "the lab's $HOME", "regions": ["us-east-1"], "kubernetes": False}],
    "serviceAccount": {"roleArn": ROLE},
    "polls": {"concurrency": 1},
    "alerts": {"concurrency": 1},
    "ingress": {"enabled": True, "className": "nginx", "tlsSecret": "tls"},
    "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
    "prometheusRule": {"enabled": True},
    "podLabels": {"team": "ml"},
    "podAnnotations": {"karpenter.sh/do-not-disrupt": "true"},
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"key": "CriticalAddonsOnly", "operator": "Exists"}],
    "priorityClassName": "system-cluster-critical",
    "extraEnv": [{"name": "TZ", "value": "UTC"}],
    "extraVolumes": [{"name": "ca", "configMap": {"name": "ca"}}],
    "extraVolumeMounts": [{"name": "ca", "mountPath": "/etc/ca"}],
}


def helm(*words, values=None):
    program = require("helm", "micromamba install -c conda-forge kubernetes-helm")
    command = [program, *map(str, words), "--values", "-"]
    return subprocess.run(command, input=json.dumps(values or {}), capture_output=True, text=True)


def rendered(values, release="nodegap"):
    done = helm("template", release, CHART, values=values)
    assert done.returncode == 0, done.stderr
    return list(filter(None, yaml.safe_load_all(done.stdout)))


def promtool(*words, text=None):
    command = [require("promtool", "apt-get install prometheus"), *words]
    done = subprocess.run(command, input=text, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def pod_templates(objects):
    templates = (item.get("spec", {}).get("template") for item in objects)
    return {t["spec"]["containers"][0]["name"]: t for t in templates if t}


@pytest.mark.parametrize("values", [{}, EVERYTHING], ids=["defaults", "everything"])
def test_lint(values):
    done = helm("lint", "--strict", CHART, values=values)
    assert done.returncode == 0, done.stdout


def test_the_chart_has_the_version_of_the_package():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version


@pytest.mark.parametrize(
    ("values", "named"),
    [
        ({"baseUrl": "nodegap.example.com"}, "baseUrl"),
        ({"serviceMonitr": {"enabled": True}}, "serviceMonitr"),
        ({"serviceAccount": {"create": False, "roleArn": ROLE}}, "serviceAccount.create"),
    ],
)
def test_a_wrong_value_is_named(values, named):
    done = helm("template", CHART, values=values)
    assert (done.returncode, named in done.stderr) == (1, True)


def test_the_objects_refer_to_each_other():
    objects = rendered(EVERYTHING)
    of = {item["kind"]: item for item in objects}
    pods, service = pod_templates(objects), of["Service"]
    selector = service["spec"]["selector"].items()
    assert [n for n, pod in pods.items() if selector <= pod["metadata"]["labels"].items()] == [
        "web"
    ]
    monitor = of["ServiceMonitor"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= service["metadata"]["labels"].items()
    assert monitor["endpoints"][0]["port"] == service["spec"]["ports"][0]["name"]
    account = of["ServiceAccount"]["metadata"]
    assert account["annotations"] == {"eks.amazonaws.com/role-arn": ROLE}
    assert {pods[n]["spec"]["serviceAccountName"] for n in ("web", "polls")} == {account["name"]}
    assert pods["migrate"]["spec"]["serviceAccountName"] == "default"
    assert of["PrometheusRule"]["spec"] == yaml.safe_load(RULES.read_text())


def test_kube_apiserver_accepts_the_chart_under_restricted_pod_security(tmp_path):
    def create(path, item):
        url = f"{plane.url}{path}?fieldValidation=Strict&dryRun=All"
        answer = plane.http.request("POST", url, json=item)
        assert (answer.status, answer.headers.get("Warning")) == (201, None), answer.data

    with control_plane(tmp_path) as plane:
        level = {"pod-security.kubernetes.io/enforce": "restricted"}
        plane.call("POST", "/api/v1/namespaces", {"metadata": {"name": "ops", "labels": level}})
        for objects in (rendered({}, release="x" * 53), rendered(EVERYTHING)):
            for item in objects:
                version, kind = item["apiVersion"], item["kind"].lower()
                if not version.startswith("monitoring.coreos.com"):  # the Operator's own kinds
                    plural = "ingresses" if kind == "ingress" else f"{kind}s"
                    root = "api" if version == "v1" else "apis"
                    create(f"/{root}/{version}/namespaces/ops/{plural}", item)
            for name, pod in pod_templates(objects).items():
                pod["metadata"]["name"] = name
                create("/api/v1/namespaces/ops/pods", pod)

        target = ("--kubeconfig", plane.kubeconfig("admin"), "--namespace", "ops")
        done = helm("install", "nodegap", CHART, "--no-hooks", *target)  # no node would run the Job
        assert "deploy/nodegap-web" in done.stdout, done.stderr
        assert len(plane.call("GET", "/apis/apps/v1/namespaces/ops/deployments")["items"]) == 4


def test_promtool_accepts_the_rules_and_they_fire_when_they_should():
    promtool("check", "rules", RULES)
    promtool("test", "rules", Path(__file__).with_name("prometheus-rules.test.yaml"))


def test_the_commands_and_probes_work(site, replay, postgres, broker):
    containers = {
        name: pod["spec"]["containers"][0]
        for name, pod in pod_templates(rendered(EVERYTHING)).items()
    }
    secrets = {
        ("database", "uri"): postgres.new_database(),
        ("nodegap", "REDIS_URL"): broker.url,
        ("nodegap", "NODEGAP_SECRET_KEY"): "0123456789abcdef" * 4,
    }
    for variable in containers["web"]["env"]:
        secret = variable.get("valueFrom", {}).get("secretKeyRef")
        value = secrets[secret["name"], secret["key"]] if secret else variable["value"]
        site.settings[variable["name"]] = value
    assert all(container["env"] == containers["web"]["env"] for container in containers.values())
    replay.show(BROKEN)

    assert site.spawn(containers.pop("migrate")["command"]).wait() == 0
    assert site.query("SELECT name FROM dashboard_source") == [("the lab's $HOME",)]
    address = f"127.0.0.1:{free_port()}"
    listening = f"0.0.0.0:{containers['web']['ports'][0]['containerPort']}"
    running = {
        name: site.spawn([word.replace(listening, address) for word in container["command"]])
        for name, container in containers.items()
    }
    wait_for(lambda: told(replay), "the alert")
    assert "https://nodegap.example.com/incidents/" in json.dumps(replay.slack)

    def get(path, **headers):
        with suppress(urllib3.exceptions.HTTPError):
            headers["Host"] = "10.0.3.7:8000"
            answer = urllib3.request(
                "GET", f"http://{address}{path}", headers=headers, retries=False
            )
            return answer.status == 200 and answer.data.decode()

    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        wait_for(lambda probe=probe: get(containers["web"][probe]["httpGet"]["path"]), probe)
    token = site.run("token", "add", "prometheus").split()[0]
    metrics = wait_for(lambda: get("/metrics", Authorization=f"Bearer {token}"), "the metrics")
    sampled = set(re.findall(r"(?m)^\w+", metrics))
    assert set(re.findall(r"nodegap_\w+", RULES.read_text())) <= sampled

    site.kill(running["alerts"])
    pings = [
        site.spawn(containers[n]["livenessProbe"]["exec"]["command"]) for n in ("polls", "alerts")
    ]
    assert [ping.wait() == 0 for ping in pings] == [True, False]
