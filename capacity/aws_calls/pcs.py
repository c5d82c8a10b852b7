"""AWS Parallel Computing Service. Its launches are read from CloudTrail."""

from __future__ import annotations

from capacity.aws_calls.row import NOT_IN_USE, Call, ForEach, Form
from capacity.aws_calls.services import PCS
from capacity.core.coverage import ResourceType

CALLS = (
    CLUSTERS := Call(
        PCS,
        "ListClusters",
        "clusters",
        ResourceType.PCS_NODE_GROUPS,
        poll_arguments={"maxResults": 100},
        while_empty=NOT_IN_USE,
        identity=("id",),
        marks=("id", "name", "arn", "modifiedAt", "status"),
        common_key=True,
        arn="arn",
    ),
    NODE_GROUP_IDS := Call(
        PCS,
        "ListComputeNodeGroups",
        "computeNodeGroups",
        ResourceType.PCS_NODE_GROUPS,
        poll_arguments={"maxResults": 100},
        for_each=ForEach(CLUSTERS, {"clusterIdentifier": "id"}),
        fields=("id", "clusterId"),
    ),
    NODE_GROUP := Call(
        PCS,
        "GetComputeNodeGroup",
        "computeNodeGroup",
        ResourceType.PCS_NODE_GROUPS,
        form=Form.ONE,
        for_each=ForEach(
            NODE_GROUP_IDS, {"clusterIdentifier": "clusterId", "computeNodeGroupIdentifier": "id"}
        ),
        fields=(
            *("id", "name", "arn", "clusterId", "createdAt", "modifiedAt", "status", "errorInfo"),
            *("amiId", "subnetIds", "purchaseOption", "customLaunchTemplate", "instanceConfigs"),
            *("scalingConfiguration", "spotOptions"),
        ),
        identity=("clusterId", "id"),
        marks=("id", "clusterId", "scalingConfiguration"),
        arn="arn",
    ),
)
