"""A cluster whose self-managed groups cluster-autoscaler grows."""

from itertools import count

import yaml

from tests.support.accounts import OURS, Account, ago
from tests.support.kube import BIG, config_map, listed, node, thing

ENABLED, OWNED = "k8s.io/cluster-autoscaler/enabled", "k8s.io/cluster-autoscaler/lab"
TEMPLATE = "k8s.io/cluster-autoscaler/node-template/"
DISCOVERY = f"--node-group-auto-discovery=asg:tag={ENABLED},{OWNED}"


def role(name):
    return f"arn:aws:iam::{OURS}:role/{name}"


def autoscaler(*flags, ready=1):
    image = "registry.k8s.io/autoscaling/cluster-autoscaler:v1.33.0"
    spec = {"containers": [{"name": "main", "image": image, "args": list(flags or [DISCOVERY])}]}
    status = {"replicas": 1, "readyReplicas": ready}
    return thing("apps/v1", "Deployment", "ca", {"template": {"spec": spec}}, status)


def status_yaml(name="pool", scale_up="NoActivity", cluster="Healthy", minutes=0, most=10):
    group = {"name": name, "health": {"status": "Healthy", "maxSize": most}}
    group["scaleUp"] = {"status": scale_up}
    if scale_up == "Backoff":
        group["scaleUp"]["backoffInfo"] = {"errorCode": "placeholder-cannot-be-fulfilled"}
    status = {"time": _go_time(minutes), "clusterWide": {"health": {"status": cluster}}}
    text = yaml.safe_dump(status | {"nodeGroups": [group]})
    return config_map("cluster-autoscaler-status", status=text)


def status_text(name="pool", scale_up="NoActivity", cluster="Healthy", minutes=0, most=10):
    text = f"""Cluster-autoscaler status at {_go_time(minutes)}:
Cluster-wide:
  Health:      {cluster} (ready=1 unready=0 notStarted=0 registered=1 longUnregistered=0)
               LastProbeTime:      {_go_time(minutes)} m=+10.1
  ScaleUp:     NoActivity (ready=1 registered=1)

NodeGroups:
  Name:        {name}
  Health:      Healthy (ready=1 unready=0 cloudProviderTarget=1 (minSize=0, maxSize={most}))
  ScaleUp:     {scale_up} (ready=1 cloudProviderTarget=1)
  ScaleDown:   NoCandidates (candidates=0)
"""
    return config_map("cluster-autoscaler-status", status=text)


def _go_time(minutes):
    return f"{ago(minutes)[:19].replace('T', ' ')}.123456789 +0000 UTC"


class Cluster(Account):
    def __init__(self, *objects):
        super().__init__()
        self.objects, self.serial = list(objects), count(10**16)  # ids as long as real ones

    def pool(self, nodes=1, name="pool", tags=(ENABLED, OWNED), type=BIG, most=10, **about):
        """`tags` is a mapping, or the keys of tags whose values do not matter."""
        tags = tags if isinstance(tags, dict) else dict.fromkeys(tags, "true")
        tags = [
            {"Key": k, "Value": v} for k, v in (tags | {"kubernetes.io/cluster/lab": ""}).items()
        ]
        template = {"InstanceType": type, "IamInstanceProfile": {"Name": f"{name}-profile"}}
        self.group(0, name=name, template=template, MaxSize=most, Tags=tags)
        self.grow(nodes, type=type, **about)
        return self

    def grow(self, nodes, type=BIG, minutes=200, joins=True, **about):
        """Add instances to the group that was made last, and return their nodes."""
        self.last["DesiredCapacity"] += nodes
        self.members(nodes, type=type, minutes=minutes)
        ids = [member["InstanceId"] for member in self.last["Instances"][::-1][:nodes] if joins]
        about.setdefault("labels", {"team": self.last["AutoScalingGroupName"]})
        made = [node(i, instance=i, type=type, minutes=minutes, **about) for i in ids]
        self.objects += made
        return made

    def documents(self, without=()):
        return [*super().documents(without), listed(*self.objects)]

    def causes(self, without=()):
        return {subject: f.rule for subject, f in self.diagnose(without).causes().items()}


def words(finding):
    return " ".join([finding.summary, *(item.text for item in finding.evidence)])
