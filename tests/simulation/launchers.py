"""How each launcher's work shows in AWS's answers."""

import json
from datetime import timedelta

from tests.simulation.pools import MINUTE, SUSPENDED, ZONE, Pool

CLUSTER = "lab"
DIFFERENCE = "in response to a difference between desired and actual capacity"


def stamp(at):
    return f"{at:%Y-%m-%dT%H:%M:%SZ}"


class Group(Pool):
    @property
    def group(self):
        return self.name

    @property
    def tags(self):
        return {"aws:autoscaling:groupName": self.group}

    def launched(self, at, had, nodes, error):
        cause = f"an instance was started {DIFFERENCE}, increasing the capacity from {had} to "
        cause += str(self.desired)
        for node in nodes:
            self._activity(at, node.ready_at, f"Launching a new EC2 instance: {node.id}", cause)
        if error:
            message = "Could not launch On-Demand Instances. {} - {} Launching EC2 instance failed."
            text = message.format(*error)
            description = f"Launching a new EC2 instance.  Status Reason: {text}"
            self._activity(at, at, description, cause, StatusCode="Failed", StatusMessage=text)

    def terminated(self, node, at, *, scaled_in):
        why = "in response to an EC2 scheduled event"
        if scaled_in:
            why = f"{DIFFERENCE}, shrinking the capacity from {len(self.nodes) + 1} to "
            why += str(self.desired)
        cause = f"an instance was taken out of service {why}"
        self._activity(at, at, f"Terminating EC2 instance: {node.id}", cause)

    def _activity(self, at, end, description, cause, **more):
        record = {
            "ActivityId": f"activity-{next(self.serial)}",
            "AutoScalingGroupName": self.group,
            "Description": description,
            "Cause": f"At {stamp(at)} {cause}.",
            "StartTime": at.isoformat(),
            "EndTime": end.isoformat(),
            "StatusCode": "Successful",
            "Details": json.dumps({"Subnet ID": self.subnet, "Availability Zone": ZONE}),
        }
        self.account.activities.append((at, end, record | more))

    def record(self):
        now, template = self.account.now, {"LaunchTemplateId": self.template_id}
        members = [
            {
                "InstanceId": node.id,
                "InstanceType": self.type,
                "AvailabilityZone": ZONE,
                "LifecycleState": "InService" if node.ready_at <= now else "Pending",
                "LaunchTemplate": template | {"Version": str(node.version)},
            }
            for node in self.nodes
        ]
        suspended = {"ProcessName": "Launch", "SuspensionReason": "User suspended"}
        return {
            "AutoScalingGroupName": self.group,
            "LaunchTemplate": template | {"Version": str(len(self.versions))},
            "MinSize": 0,
            "MaxSize": 200,
            "DesiredCapacity": self.desired,
            "CreatedTime": self.versions[0][0].isoformat(),
            "AvailabilityZones": [ZONE],
            "VPCZoneIdentifier": self.subnet,
            "SuspendedProcesses": [suspended] * (SUSPENDED in self.blockers),
            "Instances": members,
            "Tags": [{"Key": k, "Value": v} for k, v in self.tags.items() if k[:4] != "aws:"],
        }


class NodeGroup(Group):
    @property
    def short_name(self):
        return self.name.removeprefix(f"{CLUSTER}/")

    @property
    def group(self):
        return f"eks-{self.short_name}-1234"

    @property
    def tags(self):
        return super().tags | {"eks:cluster-name": CLUSTER, "eks:nodegroup-name": self.short_name}

    def node_group(self):
        return {
            "clusterName": CLUSTER,
            "nodegroupName": self.short_name,
            "status": "ACTIVE",
            "amiType": "AL2023_x86_64_STANDARD",
            "scalingConfig": {"desiredSize": self.desired, "minSize": 0, "maxSize": 200},
            "resources": {"autoScalingGroups": [{"name": self.group}]},
        }


class Script(Pool):
    """Calls RunInstances, of which only CloudTrail tells, and late."""

    lag, lingers = timedelta(minutes=12), timedelta(minutes=20)

    def launched(self, at, had, nodes, error):
        if nodes:
            self._call(at, len(nodes), nodes, None)
        if error:
            self._call(at + timedelta(seconds=1), self.desired - len(self.nodes), [], error)

    def terminated(self, node, at, *, scaled_in):
        self.ended = [x for x in self.ended if at - x[0] < self.lingers] + [(at, node)]

    def _call(self, at, asked, nodes, error):
        delay = self.random.triangular(1, self.lag / MINUTE, 3) * MINUTE
        event = self._event(asked, nodes, error)
        self.account.log_call(at, delay, f"role/{type(self).__name__}", **event)

    def _event(self, asked, nodes, error):
        tags = [{"key": key, "value": value} for key, value in self.tags.items()]
        request = {
            "instancesSet": {"items": [{"minCount": asked, "maxCount": asked}]},
            "launchTemplate": {"launchTemplateId": self.template_id, "version": "$Latest"},
            "subnetId": self.subnet,
            "tagSpecificationSet": {"items": [{"resourceType": "instance", "tags": tags}]},
        }
        event = {"eventName": "RunInstances", "requestParameters": request}
        if error:
            return event | {"errorCode": f"Client.{error[0]}", "errorMessage": error[1]}
        items = [
            {"instanceId": node.id, "instanceType": self.type, "subnetId": self.subnet}
            for node in nodes
        ]
        return event | {"responseElements": {"instancesSet": {"items": items}}}


class Ray(Script):
    @property
    def tags(self):
        cluster, node_type = self.name.split("/")
        kind = {"ray-node-type": "worker", "ray-user-node-type": node_type}
        return {"ray-cluster-name": cluster, **kind}


class Slurm(Script):
    @property
    def tags(self):
        keys = ("cluster-name", "queue-name", "compute-resource-name", "node-type")
        values = (*self.name.split("/"), "Compute")
        return {f"parallelcluster:{key}": value for key, value in zip(keys, values, strict=True)}

    def edit_template(self, at=None):
        super().edit_template(at)
        tags = [{"Key": key, "Value": value} for key, value in self.tags.items()]
        self.versions[-1][1]["TagSpecifications"] = [{"ResourceType": "instance", "Tags": tags}]

    def _event(self, asked, nodes, error):
        event = super()._event(asked, nodes, error)
        del event["requestParameters"]["tagSpecificationSet"]
        return event


class Karpenter(Script):
    @property
    def tags(self):
        cluster, pool = self.name.split("/")
        return {"karpenter.sh/nodepool": pool, "eks:eks-cluster-name": cluster}

    def _event(self, asked, nodes, error):
        tags = [{"Key": key, "Value": value} for key, value in self.tags.items()]
        request = {
            "Type": "instant",
            "TargetCapacitySpecification": {
                "DefaultTargetCapacityType": "on-demand",
                "TotalTargetCapacity": asked,
            },
            "LaunchTemplateConfigs": {
                "LaunchTemplateSpecification": {
                    "LaunchTemplateId": self.template_id,
                    "Version": "$Latest",
                },
                "Overrides": {"InstanceType": self.type, "SubnetId": self.subnet},
            },
            "TagSpecification": {"ResourceType": "instance", "Tag": tags},
        }
        template = {"launchTemplateId": self.template_id, "version": len(self.versions)}
        item = {
            "lifecycle": "on-demand",
            "launchTemplateAndOverrides": {
                "launchTemplateSpecification": template,
                "overrides": {"instanceType": self.type, "subnetId": self.subnet},
            },
        }
        response = {"fleetInstanceSet": "", "errorSet": ""}
        if error:
            response["errorSet"] = {
                "item": item | {"errorCode": error[0], "errorMessage": error[1]}
            }
        else:
            ids = {"instanceType": self.type, "instanceIds": {"item": [n.id for n in nodes]}}
            response["fleetInstanceSet"] = {"item": item | ids}
        return {
            "eventName": "CreateFleet",
            "userAgent": "aws-sdk-go-v2/1.39.0 karpenter.sh-1.8.1",
            "requestParameters": {"CreateFleetRequest": request},
            "responseElements": {"CreateFleetResponse": response},
        }
