"""`nodegap poll` reads a real kube-apiserver beside the replay server, through one incident."""

import copy
from datetime import UTC, datetime

import pytest
import yaml

from tests.support.cases import AT
from tests.support.control_plane import control_plane, wait_for
from tests.support.karpenter import QUOTA, Cluster, claim_event, condition, fleet_error
from tests.support.kube import container, node, thing
from tests.support.polls import Account
from tests.support.programs import ROOT

GPU_TYPE, POOL_LABEL = "g5.8xlarge", {"karpenter.sh/nodepool": "gpu"}
PODS, EVENTS = (f"/api/v1/namespaces/default/{kind}" for kind in ("pods", "events"))
ROLES = "/apis/rbac.authorization.k8s.io/v1/clusterroles"


@pytest.fixture
def plane(tmp_path_factory):
    with control_plane(tmp_path_factory.mktemp("cluster")) as started:
        for item in yaml.safe_load_all((ROOT / "deploy/cluster-role.yaml").read_text()):
            started.call("POST", f"/apis/{item['apiVersion']}/{item['kind'].lower()}s", item)
        yield started


def now():
    return f"{datetime.now(UTC):%FT%TZ}"


def add_node(plane, instance_id):
    """With its claim. Each holds one of the test's pods."""
    made = node(instance_id, "120Gi", instance_id, type=GPU_TYPE, labels=POOL_LABEL)
    plane.call("POST", "/api/v1/nodes", made)
    conditions = [condition("Launched"), condition("Registered")]
    status = {"providerID": made["spec"]["providerID"], "conditions": conditions}
    name = f"gpu-{instance_id[-5:]}"
    plane.create(thing("karpenter.sh/v1", "NodeClaim", name, {}, status, labels=POOL_LABEL))


def add_pod(plane, name, scheduled):
    spec = {"nodeSelector": POOL_LABEL, "containers": [container("100Gi")]}
    plane.call("POST", PODS, thing("v1", "Pod", name, spec))
    wait_for(lambda: is_scheduled(plane, name) == str(scheduled))


def is_scheduled(plane, name):
    conditions = plane.call("GET", f"{PODS}/{name}")["status"].get("conditions", [])
    return next((c["status"] for c in conditions if c["type"] == "PodScheduled"), None)


def launch_fails(plane, claim):
    plane.call("POST", EVENTS, claim_event(claim, fleet_error(QUOTA)) | {"lastTimestamp": now()})


def set_rules(plane, rules, events_readable):
    plane.call("PUT", f"{ROLES}/nodegap", plane.call("GET", f"{ROLES}/nodegap") | {"rules": rules})
    wait_for(lambda: plane.serves(EVENTS, "reader") == events_readable)


def test_an_incident_that_only_events_show_opens_and_recovers(site, replay, plane, tmp_path):
    account = Account(replay, tmp_path / "account", "karpenter-vcpu-quota-in-an-event")
    replay.configure(deny=["LookupEvents"])  # as with an IAM role made for 0.1.0
    declared = Cluster()
    plane.create(declared.node_pool("on-demand", types=[GPU_TYPE]))
    plane.create(declared.node_class(zones=""))
    with account.editing("instances") as requests:
        running = [i for request in requests for i in request["Instances"]]
    for instance in running:
        if instance["InstanceType"] == GPU_TYPE:
            add_node(plane, instance["InstanceId"])
            add_pod(plane, f"on-{instance['InstanceId']}", scheduled=True)
            like = copy.deepcopy(instance)
        else:
            name = instance["InstanceId"]
            plane.call("POST", "/api/v1/nodes", node(name, "6Gi", name, type="m5.large"))
    kubeconfig = plane.kubeconfig("reader")
    site.run("source", "add", "prod", "--region", "us-east-1", "--kubeconfig", kubeconfig)
    site.run("poll")
    assert site.count("pool", "name = 'vision/gpu' AND requested = 2 AND obtained = 2") == 1
    assert site.states() == []

    add_pod(plane, "third", scheduled=False)
    launch_fails(plane, "gpu-aaaaa")
    site.run("poll")
    (opened,) = site.incidents()
    assert (opened["subject"], opened["rule"]) == ("vision/gpu", "quota-exceeded")
    (alert,) = replay.slack
    assert alert["text"].startswith("vision/gpu: 2 of 3") and "L-DB2E81BA" in str(alert)

    rules = plane.call("GET", f"{ROLES}/nodegap")["rules"]
    old = [r | {"resources": [x for x in r["resources"] if x != "events"]} for r in rules]
    set_rules(plane, [rule for rule in old if rule["resources"]], events_readable=False)
    site.run("poll")
    assert site.states() == ["open"]  # failures that cannot be seen have not ended
    set_rules(plane, rules, events_readable=True)

    with account.editing("instances") as requests:
        came = like | {"InstanceId": "i-0000000000000000a", "LaunchTime": AT.isoformat()}
        requests[0]["Instances"].append(came)
    add_node(plane, came["InstanceId"])
    wait_for(lambda: is_scheduled(plane, "third") == "True")
    site.run("poll")
    (ended,) = site.incidents()
    assert (ended["id"], ended["state"], ended["ending"]) == (opened["id"], "resolved", "recovered")
    assert [message["text"].split(":")[0] for message in replay.slack] == [
        "vision/gpu",
        "Recovered",
    ]
