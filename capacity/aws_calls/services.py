"""The AWS services that are called, each with our own cap on its rate."""

from __future__ import annotations

from capacity.aws_calls.row import Service

STS = Service("sts", 10, 20, read_seconds=8)
EC2 = Service("ec2", 20, 100, read_seconds=45)  # AWS allows as much for each of its calls
AUTO_SCALING = Service("autoscaling", 8, 40)
EKS = Service("eks", 20, 40, read_seconds=15, token="nextToken")
PRICING = Service("pricing", 4, 8, read_seconds=15)
SERVICE_QUOTAS = Service("service-quotas", 5, 10, read_seconds=15)
CLOUDTRAIL = Service("cloudtrail", 2, 2, read_seconds=15, strict=True)  # AWS's own limit
ORGANIZATIONS = Service("organizations", 4, 8, read_seconds=15)
SAGEMAKER = Service("sagemaker", 4, 8, read_seconds=10)
BATCH = Service("batch", 5, 10, read_seconds=10, token="nextToken")
ECS = Service("ecs", 5, 10, read_seconds=10, token="nextToken")
PCS = Service("pcs", 4, 8, read_seconds=10, token="nextToken")
IAM = Service("iam", 2, 5, read_seconds=8, token="Marker")
