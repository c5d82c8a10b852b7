"""Launches as CloudTrail records them, under each launcher, added to an `Account`."""

import json
from dataclasses import dataclass, field

from tests.support.accounts import GPU, OURS, ago

KARPENTER = {"karpenter.sh/nodepool": "gpu", "eks:eks-cluster-name": "lab"}
AUTO_MODE = {"eks:kubernetes-node-pool-name": "gpu", "eks:eks-cluster-name": "lab"}
RAY = {"ray-cluster-name": "lab", "ray-user-node-type": "gpu"}
SLURM = {
    "parallelcluster:node-type": "Compute",
    "parallelcluster:cluster-name": "lab",
    "parallelcluster:queue-name": "main",
    "parallelcluster:compute-resource-name": "gpu",
}


def caller(role):
    return f"arn:aws:sts::{OURS}:assumed-role/{role}/session"


def repeated(values):
    """Converted XML has "" for no element, an object for one, and a list for several."""
    return values if values[1:] else values[0] if values else ""


@dataclass
class Launcher:
    pool: str
    call: str
    tags: dict = field(default_factory=dict)
    tags_in_template: bool = False
    invoked_by: str | None = None

    def template(self, account, **data):
        tags = [{"Key": key, "Value": value} for key, value in self.tags.items()]
        if self.tags_in_template:
            data["TagSpecifications"] = [{"ResourceType": "instance", "Tags": tags}]
        account.records.setdefault("Events", [])
        account.template("pool", **data)

    def launch(
        self,
        account,
        minutes,
        asked,
        got=0,
        error=None,
        zone="a",
        type=GPU,
        role="launcher",
        **about,
    ):
        """One call, with the instances that it started. `error` is a code and a message."""
        instances = [
            account.instance(zone, type, minutes, tags=self.tags, **about) for _ in range(got)
        ]
        ids = [instance["InstanceId"] for instance in instances]
        number = next(account.serial)
        build = _create_fleet if self.call == "CreateFleet" else _run_instances
        tags = {} if self.tags_in_template else self.tags
        event = {
            "eventID": f"event-{number}",
            "requestID": f"request-{number}",
            "eventTime": ago(minutes),
            "eventName": self.call,
            "eventSource": "ec2.amazonaws.com",
            "awsRegion": "us-east-1",
            "userIdentity": {"arn": caller(role), "invokedBy": self.invoked_by},
            **build(asked, ids, error, type, f"subnet-{zone}", tags),
        }
        return add_event(account, event)


def add_event(account, event):
    envelope = {"EventId": event["eventID"], "EventName": event["eventName"]}
    return account.add(
        "Events", **envelope, EventTime=event["eventTime"], CloudTrailEvent=json.dumps(event)
    )


def edit_event(envelope, **changes):
    envelope["CloudTrailEvent"] = json.dumps(json.loads(envelope["CloudTrailEvent"]) | changes)


def _rejected(error):
    return {"errorCode": f"Client.{error[0]}", "errorMessage": error[1], "responseElements": None}


def _run_instances(asked, ids, error, instance_type, subnet, tags):
    listed = [{"key": key, "value": value} for key, value in tags.items()]
    request = {
        "instancesSet": {"items": [{"minCount": 1, "maxCount": asked}]},
        "launchTemplate": {"launchTemplateId": "lt-pool", "version": "$Latest"},
        "instanceType": instance_type,
        "subnetId": subnet,
        "tagSpecificationSet": {"items": [{"resourceType": "instance", "tags": listed}]},
    }
    items = [{"instanceId": i, "instanceType": instance_type, "subnetId": subnet} for i in ids]
    response = {"responseElements": {"instancesSet": {"items": items}}}
    return {"requestParameters": request, **(_rejected(error) if error else response)}


def _create_fleet(asked, ids, error, instance_type, subnet, tags):
    listed = [{"Key": key, "Value": value} for key, value in tags.items()]
    request = {
        "Type": "instant",
        "TargetCapacitySpecification": {
            "TotalTargetCapacity": asked,
            "DefaultTargetCapacityType": "on-demand",
        },
        "LaunchTemplateConfigs": {
            "LaunchTemplateSpecification": {"LaunchTemplateName": "pool", "Version": "$Latest"},
            "Overrides": {"InstanceType": instance_type, "SubnetId": subnet},
        },
        "TagSpecification": {"ResourceType": "instance", "Tag": repeated(listed)},
    }
    parameters = {"requestParameters": {"CreateFleetRequest": request}}
    if error and error[0] == "UnauthorizedOperation":
        return parameters | _rejected(error)
    used = {
        "lifecycle": "on-demand",
        "launchTemplateAndOverrides": {
            "launchTemplateSpecification": {"launchTemplateId": "lt-pool", "version": 1},
            "overrides": {"instanceType": instance_type, "subnetId": subnet},
        },
    }
    failed = error and used | {"errorCode": error[0], "errorMessage": error[1]}
    response = {
        "fleetInstanceSet": {"item": used | {"instanceIds": {"item": repeated(ids)}}}
        if ids
        else "",
        "errorSet": {"item": failed} if failed else "",
    }
    return parameters | {"responseElements": {"CreateFleetResponse": response}}


LAUNCHERS = {
    "karpenter": Launcher("lab/gpu", "CreateFleet", KARPENTER),
    "auto-mode": Launcher("lab/gpu", "CreateFleet", AUTO_MODE, invoked_by="eks.amazonaws.com"),
    "slurm": Launcher("lab/main/gpu", "RunInstances", SLURM, tags_in_template=True),
    "slurm-fleet": Launcher("lab/main/gpu", "CreateFleet", SLURM, tags_in_template=True),
    "ray": Launcher("lab/gpu", "RunInstances", RAY),
    "skypilot": Launcher("skypilot/lab", "RunInstances", RAY | {"skypilot-cluster-name": "lab"}),
    "script": Launcher(f"ungrouped/{GPU}", "RunInstances"),
    "script-fleet": Launcher(f"ungrouped/{GPU}", "CreateFleet"),
}
