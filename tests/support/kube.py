"""Kubernetes objects as kubectl prints them, and small configs to judge them against."""

import yaml

from tests.support.accounts import ago
from tests.support.config_files import diagnose_files

BIG = "r7i.16xlarge"
GROUP = "eks.amazonaws.com/nodegroup"
KUEUE = "kueue.x-k8s.io/v1beta2"


def thing(version, kind, name, spec=None, status=None, **metadata):
    made = {"apiVersion": version, "kind": kind, "metadata": {"name": name, **metadata}}
    return made | {"spec": spec or {}} | ({"status": status} if status else {})


def listed(*items):
    return {"apiVersion": "v1", "kind": "List", "items": list(items)}


def container(memory=None, **requests):
    requests = requests.pop("requests", {}) | requests | ({"memory": memory} if memory else {})
    return {"name": "main", "image": "example.com/main", "resources": {"requests": requests}}


def pod_spec(memory=None, requests=None, **spec):
    return {"containers": [container(memory, requests=requests or {})], **spec}


def job(memory=None, name="align", labels=None, parallelism=1, **spec):
    template = {"template": {"spec": pod_spec(memory, **spec)}, "parallelism": parallelism}
    return thing("batch/v1", "Job", name, template, labels=labels or {})


def daemon_set(memory, name="agent", **spec):
    return thing("apps/v1", "DaemonSet", name, {"template": {"spec": pod_spec(memory, **spec)}})


def pending(memory=None, name="align-x7k2p", owner=("Job", "align"), minutes=60, **spec):
    condition = {
        "type": "PodScheduled",
        "status": "False",
        "reason": "Unschedulable",
        "lastTransitionTime": ago(minutes),
        "message": spec.pop("message", "0/1 nodes are available: 1 Insufficient memory."),
    }
    return thing(
        "v1",
        "Pod",
        name,
        pod_spec(memory, **{key: value for key, value in spec.items() if key != "labels"}),
        {"phase": "Pending", "conditions": [condition]},
        labels=spec.get("labels", {}),
        ownerReferences=[{"kind": owner[0], "name": owner[1]}],
    )


def running(memory, node_name, owner=("DaemonSet", "agent")):
    spec, owners = pod_spec(memory, nodeName=node_name), [{"kind": owner[0], "name": owner[1]}]
    name = f"{owner[1]}-{node_name}"
    return thing("v1", "Pod", name, spec, {"phase": "Running"}, ownerReferences=owners)


def node(name="node-0", memory="486Gi", instance=None, ready=True, minutes=60, **more):
    labels = more.get("labels") or {GROUP: "batch"}
    labels = {"node.kubernetes.io/instance-type": more.get("type", BIG), **labels}
    spec = {"taints": more.get("taints", [])}
    spec |= {"providerID": f"aws:///us-east-1a/{instance}"} if instance else {}
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": ago(minutes)}
    allocatable = {"cpu": "63770m", "memory": memory, "pods": "250", **more.get("devices", {})}
    status = {"allocatable": allocatable, "conditions": [condition]}
    return thing("v1", "Node", name, spec, status, labels=labels)


def event(reason, message, name="align-x7k2p", source="cluster-autoscaler", minutes=1):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{name}.{reason.lower()}", "namespace": "default"},
        "involvedObject": {"kind": "Pod", "name": name, "namespace": "default"},
        "reason": reason,
        "message": message,
        "source": {"component": source},
        "lastTimestamp": ago(minutes),
    }


def config_map(name, namespace="kube-system", **data):
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def group(name="batch", instance_type=BIG, **settings):
    return {"name": name, "instanceType": instance_type, "minSize": 0, "maxSize": 2, **settings}


def eksctl(*groups, **settings):
    config = thing("eksctl.io/v1alpha5", "ClusterConfig", "lab", region="us-east-1")
    del config["spec"]
    return config | {"managedNodeGroups": list(groups) or [group()], **settings}


def requirement(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def node_pool(*requirements, limits=None, status=None, **spec):
    spec |= {"requirements": list(requirements), "nodeClassRef": {"name": "default"}}
    whole = {"template": {"spec": spec}, "limits": limits}
    return thing("karpenter.sh/v1", "NodePool", "batch", whole, status)


def node_class(**spec):
    spec = {"amiSelectorTerms": [{"alias": "al2023@latest"}], **spec}
    return thing("karpenter.k8s.aws/v1", "EC2NodeClass", "default", spec)


def queues(quota, labels=None, version=KUEUE, tolerations=(), resource="memory", **spec):
    limits = {"name": resource, "nominalQuota": quota, **spec.pop("quota_extra", {})}
    groups = [{"coveredResources": [resource], "flavors": [{"name": "f", "resources": [limits]}]}]
    flavor = {"nodeLabels": labels or {}, "tolerations": list(tolerations)}
    return [
        thing(version, "ResourceFlavor", "f", flavor),
        thing(version, "ClusterQueue", "batch", {"resourceGroups": groups, **spec}),
        thing(version, "LocalQueue", "team", {"clusterQueue": "batch"}),
    ]


def check(*objects, beside=()):
    """Each object is a file of its own."""
    files = {f"{index}.yaml": yaml.safe_dump(each) for index, each in enumerate(objects)}
    return diagnose_files(files, beside)


def loud(diagnosis):
    return [(f.severity.value, f.rule) for f in diagnosis.findings if f.severity != "info"]
