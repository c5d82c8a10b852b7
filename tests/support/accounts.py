"""Builds a small account as AWS CLI output, and diagnoses it through the real reader and rules."""

import json
from collections import defaultdict
from datetime import timedelta
from itertools import count

from capacity.core.documents import Collection, Document
from capacity.readers.assemble import read_collection
from capacity.rules import diagnose
from tests.support.cases import AT

OURS, THEIRS = "111122223333", "444455556666"
ZONE_IDS = {"a": "use1-az3", "b": "use1-az2", "c": "use1-az1"}
GPU = "p4d.24xlarge"
FULL = "The requested reservation does not have sufficient compatible and available capacity."
STARTED = "an instance was started in response to a difference between desired and actual capacity"


def ago(minutes):
    return (AT - timedelta(minutes=minutes)).isoformat()


def no_capacity(instance_type=GPU, zone="a"):
    return (
        f"We currently do not have sufficient {instance_type} capacity in the Availability Zone "
        f"you requested (us-east-1{zone})."
    )


def target(reservation_id="cr-1"):
    spec = {"CapacityReservationTarget": {"CapacityReservationId": reservation_id}}
    return {"CapacityReservationSpecification": spec}


def prefer(preference):
    return {"CapacityReservationSpecification": {"CapacityReservationPreference": preference}}


def in_group(name="tight"):
    return {"Placement": {"GroupName": name}}


def group_arn(name):
    return f"arn:aws:ec2:us-east-1:{OURS}:placement-group/{name}"


def diagnose_documents(documents, at=AT):
    named = [Document(f"{n}.json", data) for n, data in enumerate(documents)]
    return diagnose(read_collection(Collection(None, "us-east-1", at, named, {})))


class Account:
    def __init__(self):
        self.serial = count(1)
        self.records = defaultdict(list)
        for key in ("CapacityReservations", "Reservations", "AutoScalingGroups", "Activities"):
            self.records[key] = []
        self.extra = [{"Account": OURS, "Arn": f"arn:aws:iam::{OURS}:user/ops"}]
        for letter, zone_id in ZONE_IDS.items():
            zone = f"us-east-1{letter}"
            self.add("AvailabilityZones", ZoneName=zone, ZoneId=zone_id)
            self.add(
                "Subnets",
                SubnetId=f"subnet-{letter}",
                VpcId="vpc-1",
                AvailabilityZone=zone,
                AvailabilityZoneId=zone_id,
                AvailableIpAddressCount=500,
            )
        self.image("ami-linux", "Linux/UNIX")
        for name, strategy in (("tight", "cluster"), ("other", "cluster"), ("apart", "spread")):
            self.add(
                "PlacementGroups",
                GroupName=name,
                GroupId=f"pg-{name}",
                GroupArn=group_arn(name),
                Strategy=strategy,
            )

    def add(self, key, **record):
        self.records[key].append(record)
        return record

    def image(self, image_id, platform, architecture="x86_64", **more):
        self.add(
            "Images", ImageId=image_id, PlatformDetails=platform, Architecture=architecture, **more
        )

    def price(self, instance_type, usd):
        about = {"instanceType": instance_type, "operatingSystem": "Linux"}
        terms = {"OnDemand": {"x": {"priceDimensions": {"y": {"pricePerUnit": {"USD": str(usd)}}}}}}
        self.records["PriceList"].append(
            json.dumps({"product": {"attributes": about}, "terms": terms})
        )

    def offer(self, instance_type, zones):
        for letter in zones:
            self.add(
                "InstanceTypeOfferings", InstanceType=instance_type, Location=f"us-east-1{letter}"
            )

    def reservation(self, total=4, free=4, zone="a", id="cr-1", match="targeted", **more):
        record = {
            "CapacityReservationId": id,
            "OwnerId": OURS,
            "InstanceType": GPU,
            "InstancePlatform": "Linux/UNIX",
            "AvailabilityZone": f"us-east-1{zone}",
            "AvailabilityZoneId": ZONE_IDS[zone],
            "TotalInstanceCount": total,
            "AvailableInstanceCount": free,
            "State": "active",
            "InstanceMatchCriteria": match,
            "StartDate": ago(600),
        }
        return self.add("CapacityReservations", **record | more)

    def template(self, name, version=1, default=True, made=9000, **data):
        return self.add(
            "LaunchTemplateVersions",
            LaunchTemplateId=f"lt-{name}",
            LaunchTemplateName=name,
            VersionNumber=version,
            DefaultVersion=default,
            CreateTime=ago(made),
            CreatedBy=f"arn:aws:iam::{OURS}:role/deploy",
            LaunchTemplateData={"ImageId": "ami-linux", "InstanceType": GPU} | data,
        )

    def group(
        self,
        desired,
        zones="a",
        name="pool",
        types=(),
        mix=None,
        version="1",
        template=None,
        **more,
    ):
        self.template(name, **template or {})
        spec = {"LaunchTemplateId": f"lt-{name}", "Version": version}
        overrides = [x if isinstance(x, dict) else {"InstanceType": x} for x in types]
        mixed = {
            "LaunchTemplate": {"LaunchTemplateSpecification": spec, "Overrides": overrides},
            "InstancesDistribution": mix or {},
        }
        record = {
            "AutoScalingGroupName": name,
            "DesiredCapacity": desired,
            "MinSize": 0,
            "MaxSize": desired,
            "CreatedTime": ago(9000),
            "Instances": [],
            "AvailabilityZones": [f"us-east-1{letter}" for letter in zones],
            "VPCZoneIdentifier": ",".join(f"subnet-{letter}" for letter in zones),
        }
        record |= {"MixedInstancesPolicy": mixed} if types else {"LaunchTemplate": spec}
        self.last = self.add("AutoScalingGroups", **record | more)
        return self.last

    def instance(
        self, zone="a", type=GPU, minutes=200, slot=None, tags=None, state="running", **more
    ):
        record = {
            "InstanceId": f"i-{next(self.serial):04}",
            "InstanceType": type,
            "ImageId": "ami-linux",
            "PlatformDetails": "Linux/UNIX",
            "State": {"Name": state},
            "LaunchTime": ago(minutes),
            "SubnetId": f"subnet-{zone}",
            "Placement": {"AvailabilityZone": f"us-east-1{zone}"},
            "CapacityReservationId": slot,
            "Tags": [{"Key": key, "Value": value} for key, value in (tags or {}).items()],
        } | more
        self.add("Reservations", Instances=[record])
        return record

    def members(self, number, lifecycle="InService", **about):
        """Add instances to the group that was made last."""
        for _ in range(number):
            tags = {"aws:autoscaling:groupName": self.last["AutoScalingGroupName"]}
            instance = self.instance(tags=tags, **about)
            member = {key: instance[key] for key in ("InstanceId", "InstanceType")}
            self.last["Instances"].append(member | {"LifecycleState": lifecycle})

    def activity(self, description, minutes, cause="", status="Successful", **more):
        return self.add(
            "Activities",
            ActivityId=f"act-{next(self.serial)}",
            AutoScalingGroupName=self.last["AutoScalingGroupName"],
            Description=description,
            Cause=f"At {ago(minutes)} {cause}.",
            StartTime=ago(minutes),
            StatusCode=status,
            **more,
        )

    def fails(self, message, *minutes, aim=None, status="Failed"):
        have, want = len(self.last["Instances"]), aim or self.last["DesiredCapacity"]
        cause = f"{STARTED}, increasing the capacity from {have} to {want}"
        for when in minutes or (1, 20):
            self.activity(
                "Launching a new EC2 instance.", when, cause, status, StatusMessage=message
            )

    def node_group(self, **more):
        name = self.last["AutoScalingGroupName"]
        record = {
            "clusterName": "lab",
            "nodegroupName": name,
            "resources": {"autoScalingGroups": [{"name": name}]},
            "scalingConfig": {"desiredSize": self.last["DesiredCapacity"]},
        }
        self.extra.append({"nodegroup": record | more})

    def documents(self, without=()):
        return [
            {key: rows} for key, rows in self.records.items() if key not in without
        ] + self.extra

    def diagnose(self, without=()):
        diagnosis = diagnose_documents(self.documents(without))
        assert not [entry for entry in diagnosis.not_checked if "rule failed" in entry.reason]
        return diagnosis

    def verdicts(self, without=()):
        """Every error and warning, in order, as "severity rule"."""
        findings = self.diagnose(without).findings
        return [f"{f.severity} {f.rule}" for f in findings if f.severity != "info"]

    def finding(self, rule):
        return next(finding for finding in self.diagnose().findings if finding.rule == rule)
