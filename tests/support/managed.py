"""Accounts that use HyperPod, Batch, PCS or fleets, as the AWS CLI would save them."""

import json
import shutil
from datetime import timedelta

import botocore.session
from botocore.validate import ParamValidator

from tests.support.cases import AT, case_input

ARN = "arn:aws:{}:us-east-1:111122223333:{}".format
SUBNET, IMAGE, P5 = "subnet-0bdaaa215990814e5", "ami-09e3f79d111f89b5e", "p5.48xlarge"
TEMPLATE = "lt-0123456789abcdef0"
FLEET = "fleet-11111111-2222-3333-4444-555555555555"
SPOT_FLEET = "sfr-11111111-2222-3333-4444-555555555555"
PLAN = "acme-plan:us-east-1:111122223333"
SECRET = "hunter2"  # in every field that must not be kept
NO_STOCK = (
    f"We currently do not have sufficient {P5} capacity in the Availability Zone you requested "
    "(us-east-1a)."
)
_SESSION = botocore.session.get_session()


def ago(minutes):
    return (AT - timedelta(minutes=minutes)).isoformat()


class Dump:
    """Starts with p5 prices, three subnets and one launch template. Each file fits AWS's model."""

    def __init__(self, folder):
        self.folder, self._instances = folder, []
        shutil.copytree(case_input("hyperpod-11-of-16"), folder)
        (folder / "hyperpod.json").unlink()
        self.save("cloudtrail:LookupEvents", Events=[])
        self.template()

    def save(self, action, name=None, **document):
        service, operation = action.split(":")
        shape = _SESSION.get_service_model(service).operation_model(operation).output_shape
        faults = ParamValidator().validate(document, shape).generate_report().splitlines()
        assert not [fault for fault in faults if not fault.startswith("Missing required")]
        (self.folder / f"{name or service + operation}.json").write_text(json.dumps(document))
        return self

    def template(self, **data):
        version = {"LaunchTemplateId": TEMPLATE, "LaunchTemplateName": "acme-template"}
        version |= {"VersionNumber": 1, "DefaultVersion": True}
        version["LaunchTemplateData"] = {"ImageId": IMAGE, "InstanceType": P5, **data}
        action = "ec2:DescribeLaunchTemplateVersions"
        return self.save(action, "launch-templates", LaunchTemplateVersions=[version])

    def instances(self, count, tags, minutes=120, **fields):
        self._instances += (
            {
                "InstanceId": f"i-{n:017x}",
                "InstanceType": P5,
                "ImageId": IMAGE,
                "State": {"Name": "running"},
                "LaunchTime": ago(minutes),
                "SubnetId": SUBNET,
                "PlatformDetails": "Linux/UNIX",
                "Placement": {"AvailabilityZone": "us-east-1a", "Tenancy": "default"},
                "Tags": [{"Key": key, "Value": value} for key, value in tags.items()],
                **fields,
            }
            for n in range(len(self._instances) + 1, len(self._instances) + 1 + count)
        )
        launches = [{"ReservationId": "r-0123456789abcdef0", "Instances": self._instances}]
        return self.save("ec2:DescribeInstances", "instances", Reservations=launches)

    def fleet(self, got, status="error", minutes=200, **fields):
        reference = {"LaunchTemplateId": TEMPLATE, "Version": "1"}
        fleet = {"FleetId": FLEET, "FleetState": "active", "ActivityStatus": status}
        fleet |= {"Type": "maintain", "CreateTime": ago(minutes), "FulfilledCapacity": float(got)}
        fleet["TargetCapacitySpecification"] = {
            "TotalTargetCapacity": 16,
            "DefaultTargetCapacityType": "on-demand",
        }
        fleet["LaunchTemplateConfigs"] = [
            {"LaunchTemplateSpecification": reference, "Overrides": [{"SubnetId": SUBNET}]}
        ]
        self.instances(got, {"aws:ec2:fleet-id": FLEET}, minutes - 1)
        return self.save("ec2:DescribeFleets", Fleets=[fleet | fields])

    def spot_fleet(self, got, status="error", tags=None, **fields):
        launch = {"InstanceType": P5, "ImageId": IMAGE, "SubnetId": SUBNET, "UserData": SECRET}
        config = {"IamFleetRole": "arn:aws:iam::111122223333:role/acme-fleet", "Type": "maintain"}
        config |= {"TargetCapacity": 8, "FulfilledCapacity": float(got)}
        fleet = {"SpotFleetRequestId": SPOT_FLEET, "SpotFleetRequestState": "active"}
        fleet |= {"ActivityStatus": status, "CreateTime": ago(200)}
        fleet["SpotFleetRequestConfig"] = config | {"LaunchSpecifications": [launch]} | fields
        own = {"aws:ec2spot:fleet-request-id": SPOT_FLEET, **(tags or {})}
        self.instances(got, own, InstanceLifecycle="spot")
        return self.save("ec2:DescribeSpotFleetRequests", SpotFleetRequestConfigs=[fleet])

    def history(self, fleet, *events):
        records = [
            {
                "Timestamp": ago(at),
                "EventInformation": {"EventSubType": kind, "EventDescription": t},
            }
            for at, kind, t in events
        ]
        common = {"StartTime": ago(600), "HistoryRecords": records}
        if fleet == FLEET:
            return self.save("ec2:DescribeFleetHistory", FleetId=fleet, **common)
        return self.save("ec2:DescribeSpotFleetRequestHistory", SpotFleetRequestId=fleet, **common)

    def hyperpod(self, got, status="Degraded", *, plan=False, continuous=True, **cluster):
        group = {"InstanceGroupName": "acme-workers", "InstanceType": f"ml.{P5}", "Status": status}
        group |= {"CurrentCount": got, "TargetCount": 16}
        group["LifeCycleConfig"] = {"SourceS3Uri": f"s3://{SECRET}", "OnCreate": SECRET}
        if plan:
            group["TrainingPlanArn"] = ARN("sagemaker", "training-plan/acme-plan")
        fields = {"ClusterArn": ARN("sagemaker", "cluster/abcdef123456"), "ClusterName": "acme-hp"}
        fields |= {"ClusterStatus": "InService", "CreationTime": ago(5000)}
        fields |= {"VpcConfig": {"Subnets": [SUBNET]}, "InstanceGroups": [group]}
        fields |= {"NodeProvisioningMode": "Continuous"} if continuous else {}
        self.save("sagemaker:ListClusterNodes", ClusterNodeSummaries=[])
        return self.save("sagemaker:DescribeCluster", **fields | cluster)

    def hyperpod_event(self, minutes, failure=None):
        event = {"EventId": f"00000000-0000-4000-8000-{minutes:012}", "EventTime": ago(minutes)}
        event |= {"ClusterArn": ARN("sagemaker", "cluster/abcdef123456"), "ClusterName": "acme-hp"}
        what = (
            "Failed to provision EC2 Instance" if failure else "Instance successfully provisioned"
        )
        event |= {"InstanceGroupName": "acme-workers", "Description": f"{what} in Cluster acme-hp"}
        self.save("sagemaker:ListClusterEvents", f"events-{minutes}", Events=[event])
        if failure:
            event["EventDetails"] = {"EventMetadata": {"Instance": {"FailureMessage": failure}}}
            self.save("sagemaker:DescribeClusterEvent", f"event-{minutes}", EventDetails=event)
        return self

    def plan(self, total, used, status="Active", starts=5000, ends=-5000, use="hyperpod-cluster"):
        common = {"Status": status, "TotalInstanceCount": total}
        common |= {"StartTime": ago(starts), "EndTime": ago(ends)}
        part = common | {"InstanceType": f"ml.{P5}", "AvailabilityZone": "us-east-1a"}
        plan = common | {"TrainingPlanArn": ARN("sagemaker", "training-plan/acme-plan")}
        plan |= {"TrainingPlanName": "acme-plan", "TargetResources": [use], "DurationHours": 100}
        plan |= {"UpfrontFee": f"{total * 4000}.00", "CurrencyCode": "USD"}  # $40 a slot-hour
        plan |= {"InUseInstanceCount": used, "AvailableInstanceCount": total - used}
        plans = [plan | {"ReservedCapacitySummaries": [part]}]
        return self.save("sagemaker:ListTrainingPlans", TrainingPlanSummaries=plans)

    def batch(self, desired=0, registered=0, resources=None, queue=None, **fields):
        arn, ecs = ARN("batch", "compute-environment/acme"), ARN("ecs", "cluster/acme_Batch_1")
        compute = {"type": "EC2", "minvCpus": 0, "maxvCpus": 768, "desiredvCpus": desired}
        compute |= {"instanceTypes": [P5], "subnets": [SUBNET], **(resources or {})}
        environment = {"computeEnvironmentName": "acme", "computeEnvironmentArn": arn}
        environment |= {"ecsClusterArn": ecs, "state": "ENABLED", "status": "VALID"}
        environments = [environment | {"computeResources": compute} | fields]
        self.save("batch:DescribeComputeEnvironments", computeEnvironments=environments)
        own = {"jobQueueName": "acme-jobs", "jobQueueArn": ARN("batch", "job-queue/acme-jobs")}
        own["computeEnvironmentOrder"] = [{"order": 1, "computeEnvironment": arn}]
        self.save("batch:DescribeJobQueues", jobQueues=[own | (queue or {})])
        cluster = {"clusterArn": ecs, "registeredContainerInstancesCount": registered}
        return self.save("ecs:DescribeClusters", clusters=[cluster], failures=[])

    def group(self, desired, got, name="AWSBatch-acme-asg-7b3e", minutes=120, tags=(), error=""):
        self.instances(got, {"aws:autoscaling:groupName": name}, minutes)
        members = [
            {"InstanceId": i["InstanceId"], "InstanceType": P5, "LifecycleState": "InService"}
            for i in self._instances
        ]
        group = {"AutoScalingGroupName": name, "DesiredCapacity": desired, "Instances": members}
        group |= {"MinSize": 0, "MaxSize": desired, "VPCZoneIdentifier": SUBNET}
        group |= {"LaunchTemplate": {"LaunchTemplateId": TEMPLATE, "Version": "1"}}
        group |= {"CreatedTime": ago(600), "Tags": [{"Key": key, "Value": "batch"} for key in tags]}
        failed = {"ActivityId": "a1", "AutoScalingGroupName": name, "StartTime": ago(2)}
        failed |= {"Description": "Launching a new EC2 instance.", "Cause": "At some time."}
        failed |= {"StatusCode": "Failed", "StatusMessage": error}
        activities = [failed] if error else []
        self.save("autoscaling:DescribeScalingActivities", "activities", Activities=activities)
        return self.save(
            "autoscaling:DescribeAutoScalingGroups", "groups", AutoScalingGroups=[group]
        )

    def jobs(self, minutes=45, count=1, size=None, **fields):
        size = {"VCPU": 8, "MEMORY": 4096} | (size or {})
        container = {"command": [SECRET], "environment": [{"name": "TOKEN", "value": SECRET}]}
        container["resourceRequirements"] = [{"type": k, "value": str(v)} for k, v in size.items()]
        job = {"jobName": "acme-job", "jobQueue": ARN("batch", "job-queue/acme-jobs")}
        job |= {"status": "RUNNABLE", "createdAt": int(AT.timestamp() - 60 * minutes) * 1000}
        job |= {"container": container, "parameters": {"key": SECRET}, **fields}
        jobs = [job | {"jobId": f"00000000-0000-4000-8000-{n:012}"} for n in range(count)]
        return self.save("batch:DescribeJobs", jobs=jobs)

    def pcs(self, least, got, status="ACTIVE", minutes=200, **fields):
        common = {"createdAt": ago(5000), "modifiedAt": ago(minutes)}
        cluster = {"name": "acme", "id": "pcs_c1c1c1c1c1", "status": "ACTIVE", **common}
        self.save(
            "pcs:ListClusters", clusters=[cluster | {"arn": ARN("pcs", "cluster/pcs_c1c1c1c1c1")}]
        )
        group = {
            "name": "acme-gpu",
            "id": "pcs_g1g1g1g1g1",
            "clusterId": "pcs_c1c1c1c1c1",
            **common,
        }
        group["arn"] = ARN("pcs", "cluster/pcs_c1c1c1c1c1/computenodegroup/pcs_g1g1g1g1g1")
        group |= {"status": status, "subnetIds": [SUBNET], "purchaseOption": "ONDEMAND"}
        group["customLaunchTemplate"] = {"id": TEMPLATE, "version": "1"}
        group["scalingConfiguration"] = {"minInstanceCount": least, "maxInstanceCount": 16}
        self.instances(got, {"aws:pcs:compute-node-group-id": "pcs_g1g1g1g1g1"})
        return self.save("pcs:GetComputeNodeGroup", computeNodeGroup=group | fields)

    def failed_launch(self, count, tags):
        pairs = [{"key": key, "value": value} for key, value in tags.items()]
        request = {"instanceType": P5, "subnetId": SUBNET}
        request["instancesSet"] = {"items": [{"minCount": count, "maxCount": count}]}
        request["tagSpecificationSet"] = {"items": [{"resourceType": "instance", "tags": pairs}]}
        inner = {"errorCode": "Server.InsufficientInstanceCapacity", "errorMessage": NO_STOCK}
        inner |= {"requestParameters": request, "userIdentity": {"invokedBy": "pcs.amazonaws.com"}}
        event = {"EventId": "e1", "EventName": "RunInstances", "EventSource": "ec2.amazonaws.com"}
        event |= {"EventTime": ago(4), "CloudTrailEvent": json.dumps(inner)}
        return self.save("cloudtrail:LookupEvents", Events=[event])
