"""An account with one cluster that runs Karpenter, as the AWS CLI and kubectl print them."""

from tests.support.accounts import GPU, ZONE_IDS, Account, ago, prefer, target
from tests.support.kube import listed, node, pending, requirement, thing

POOL = "lab/gpu"
TYPES, CAPACITY = "node.kubernetes.io/instance-type", "karpenter.sh/capacity-type"
CLASSES = {"EC2NodeClass": "karpenter.k8s.aws", "NodeClass": "eks.amazonaws.com"}
QUOTA = (
    "VcpuLimitExceeded: You have requested more vCPU capacity than your current vCPU limit of 96 "
    "allows for the instance bucket that the specified instance type belongs to."
)
NOT_TRIED = (
    "creating instance, insufficient capacity, all requested instance types were unavailable "
    "during launch"
)


def fleet_error(*errors):
    return (
        f"creating instance, insufficient capacity, with fleet error(s), {'; '.join(errors)} "
        "(aws-error-code=UnfulfillableCapacity, aws-operation-name=CreateFleet)"
    )


def condition(kind, status="True", reason=None, message="", minutes=100):
    made = {"type": kind, "status": status, "reason": reason or kind, "message": message}
    return made | {"lastTransitionTime": ago(minutes)}


def claim_event(claim, error, minutes=1):
    return {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"name": f"{claim}.1", "namespace": "default"},
        "involvedObject": {"apiVersion": "karpenter.sh/v1", "kind": "NodeClaim", "name": claim},
        "type": "Warning",
        "reason": "InsufficientCapacityError",
        "message": f"NodeClaim {claim} event: {error[:300]}",
        "source": {"component": "karpenter"},
        "lastTimestamp": ago(minutes),
    }


class Cluster(Account):
    """Every kind counts as read, unless `unread` names it."""

    def __init__(self, unread=()):
        super().__init__()
        self.objects, self.unread = [], unread

    def put(self, made):
        self.objects.append(made)
        return made

    def node_pool(self, *capacity, types=(GPU,), name="gpu", more=(), kind="EC2NodeClass", **spec):
        status = {"conditions": spec.pop("conditions", [condition("Ready")])}
        requirements = [*more, *([requirement(TYPES, *types)] if types else [])]
        requirements += [requirement(CAPACITY, *capacity)] if capacity else []
        reference = {"group": CLASSES[kind], "kind": kind, "name": "main"}
        spec["template"] = {"spec": {"requirements": requirements, "nodeClassRef": reference}}
        return self.put(thing("karpenter.sh/v1", "NodePool", name, spec, status))

    def node_class(self, *terms, kind="EC2NodeClass", zones="ab", status=None, **spec):
        subnets = [
            {"id": f"subnet-{z}", "zone": f"us-east-1{z}", "zoneID": ZONE_IDS[z]} for z in zones
        ]
        status = {"subnets": subnets, "conditions": [condition("Ready")]} | (status or {})
        spec |= {"capacityReservationSelectorTerms": list(terms)} if terms else {}
        spec |= {"amiSelectorTerms": [{"alias": "al2023@latest"}]} if kind != "NodeClass" else {}
        return self.put(thing(f"{CLASSES[kind]}/v1", kind, "main", spec, status))

    def claim(self, *conditions, pool="gpu", minutes=1, instance=None, requires=()):
        status = {"conditions": list(conditions)}
        status |= {"providerID": f"aws:///us-east-1a/{instance}"} if instance else {}
        name, spec = f"{pool}-{next(self.serial):05}", {"requirements": list(requires)}
        metadata = {"labels": {"karpenter.sh/nodepool": pool}, "creationTimestamp": ago(minutes)}
        return self.put(thing("karpenter.sh/v1", "NodeClaim", name, spec, status, **metadata))

    def nodes(self, number=1, pool="gpu", joined=True, requires=(), preference="none", **about):
        """Instances, each with its claim and its node."""
        tags = {"karpenter.sh/nodepool": pool, "eks:eks-cluster-name": "lab"}
        about = (target(about["slot"]) if about.get("slot") else prefer(preference)) | about
        minutes = about.setdefault("minutes", 200)
        for _ in range(number):
            made = self.instance(tags=tags, **about)
            name, labels = made["InstanceId"], {"karpenter.sh/nodepool": pool}
            held = [condition(k, minutes=minutes) for k in ("Launched", "Registered")[: 1 + joined]]
            self.claim(*held, pool=pool, minutes=minutes, instance=name, requires=requires)
            if joined:
                size = {"type": made["InstanceType"], "labels": labels, "minutes": minutes}
                self.put(node(name, instance=name, **size))

    def pods_wait(self, number=1, minutes=30, **spec):
        for _ in range(number):
            self.put(pending("1Gi", name=f"align-{next(self.serial)}", minutes=minutes, **spec))

    def launch_fails(self, error, minutes=1, pool="gpu"):
        return self.put(claim_event(f"{pool}-{next(self.serial):05}", error, minutes))

    def documents(self, without=()):
        kinds = [k for k in ("Node", "Pod", "NodeClaim", "Event") if k not in self.unread]
        lists = [{"apiVersion": "v1", "kind": f"{kind}List", "items": []} for kind in kinds]
        lists.append(listed(*(made for made in self.objects if made["kind"] not in self.unread)))
        return [*super().documents(without), *(each | {"nodegapCluster": "lab"} for each in lists)]

    def state(self, name=POOL, without=()):
        """Requested, obtained and health."""
        diagnosis = self.diagnose(without)
        pool = next(pool for pool in diagnosis.snapshot.pools if pool.name == name)
        return pool.requested, pool.obtained, diagnosis.health[name]
