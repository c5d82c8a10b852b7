"""What the redactor replaces, and what it must keep for a diagnosis to stay the same."""

import re

# These show which tool made it.
TOOL_PREFIXES = ("eksctl-", "terraform-", "karpenter.k8s.aws/", "AWSBatch", "Batch-lt-")
# Only its name ties a group of Batch to its compute environment.
BATCH_GROUP = re.compile(r"(AWSBatch-)(.+)-asg-[0-9a-f-]+|()(.+)-asg-[0-9a-f-]{36}")
ARN_WORDS = {"autoScalingGroupName", "launchConfigurationName", "root", "ec2"}
LABEL_MAPS = {"labels", "tags", "nodeSelector", "matchLabels", "annotations", "nodeLabels"}
MOST_PIECES = 60

# Values that are the same for everybody.
PUBLIC = re.compile(
    r"|-?\d{1,11}(?:\.\d+)?(?:[mkKMGTP]i?)?"
    r"|(?:fleet|sfr)-[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"|[a-z]{1,8}(?:-attach|-assoc)?-(?:[0-9a-f]{17}|[0-9a-f]{8})"
    r"|(?:[a-z]{1,4}\d|u-)[a-z0-9-]*\.(?:nano|micro|small|medium|\d*x?large|metal[\w-]*)"
    r"|[a-z]{2}(?:-gov)?-[a-z]+-\d[a-z]?|[a-z]{3,5}\d-az\d|L-[0-9A-F]{8}"
    r"|\d{4}-\d\d-\d\d(?:T[\d:.+Z-]+)?|\$Latest|\$Default"
    r"|(?i:true|false|yes|no|owned|shared|enabled|terraform|opentofu|spot|on[-_]demand|reserved"
    r"|capacity[-_]block|linux|windows|amd64|arm64|default|kube-system|cpu|memory|pods"
    r"|ephemeral-storage|hugepages-\w+|cluster-autoscaler(?:-status)?|aws-auth)"
    r"|(?:nvidia\.com|amd\.com|aws\.amazon\.com|vpc\.amazonaws\.com)/[\w.-]+|metadata\.name"
)
KEPT_FIELD = re.compile(
    r"^(?:PriceList|InstanceTypes|InstanceTypeOfferings|Quotas?Name|QuotaCode|ZoneName|RegionName"
    r"|ProcessName|DeviceName|ServiceName|PlatformDetails|InstancePlatform|Tenancy|Strategy|code"
    r"|StatusCode|LifecycleState|InstanceLifecycle|InstanceMatchCriteria|apiVersion|kind|action"
    r"|operator|effect|phase|answers|Architecture|ReservationType|MarketType|DesiredCapacityType"
    r"|TargetCapacityTypes|CapacityReservationPreference|\w+Strategy|amiType|capacityType"
    r"|[Ee]vent(?:Name|Source)|errorCode|invokedBy|awsRegion|lifecycle|instanceLifecycle|tenancy"
    r"|[Rr]esourceType|marketType|capacityReservationPreference|DefaultTargetCapacityType)$"
)
ENUM_FIELD = re.compile(r"(?i:state|status|type|reason)|HealthStatus")
NAME_FIELD = re.compile(
    r"(?:Names?|^name|^namespace|^hostname|^values|^UserId|^ImageLocation|^VersionDescription"
    r"|^PlacementGroup|^ClientToken|^clientRequestToken|^endpoint|^issuer|^ec2SshKey|^image"
    r"|^IamInstanceProfile|^SecurityGroups|^clusterQueue|^cohort|^Ipv6Address|^Ipv6CidrBlock"
    r"|^serviceIpv6Cidr|^MacAddress|^data|^serviceAccount|^ImageOwnerAlias|^nodegapCluster"
    r"|^clientToken|^placementGroup|^spotIamFleetRole|^sourceIdentity)$"
)
KNOWN_LABEL = re.compile(
    r"(?:aws|eks|nodegap|parallelcluster):|ray-|Name$|terraform-aws-modules$|(?i:terraform)$"
    r"|skypilot-|AWSBatchServiceTag$|AWSPCS|AmazonECS"
    r"|(?:[\w-]+\.)*(?:kubernetes\.io|k8s\.io|x-k8s\.io|k8s\.aws|amazonaws\.com|karpenter\.sh"
    r"|eksctl\.io|nvidia\.com|ray\.io|amazon\.com)/"
)
# The parts of a user agent that name a well-known tool. Other parts can name the user's programs.
KNOWN_AGENT = re.compile(
    r"(?<![\w.-])(?:karpenter\.sh|[\w.]+\.amazonaws\.com|aws-(?:cli|sdk|parallelcluster)|boto(?:3|core)"
    r"|terraform|opentofu|pulumi|eksctl|skypilot|mozilla)(?:[/-][\w.-]+){0,2}",
    re.IGNORECASE,
)
LABEL_WITH_LABEL = re.compile(r"(k8s\.io/cluster-autoscaler/node-template/\w+/)(.+)")
LABEL_WITH_NAME = re.compile(r"(kubernetes\.io/cluster/|k8s\.io/cluster-autoscaler/)(.+)")
KEPT_LABEL = re.compile(
    r"^(?:nodegap:(?:standby|intended)|parallelcluster:node-type|ray-node-type|ray-node-status"
    r"|AWSBatchServiceTag"
    r"|karpenter\.k8s\.aws/instance-[\w-]+|[\w.]*eksctl\.io/eksctl-version)$"
)

# Words of AWS's and Kubernetes' own messages. A resource that is named one of these is replaced in
# its fields, in ARNs and between quotes, and stays where it is a bare word of a sentence.
AWS_WORDS = frozenset(
    """
    a accept accessing account active actual address addresses allow allowed allows already an and
    another architecture are associated at attribute authorization authorized availability available
    aws be been being belong between bid block blocked by can cannot capacity changing check client
    cluster combined compatible configuration contain count create current currently default demand
    desired device difference different disabled do does duplicate ec2 either eks eligible encoded
    enough error exceeded exist failed failure fleet for formed found free from fulfill fulfilled
    fully group groups has have health high iam id image images in include increasing instance
    instances insufficient interfaces into invalid is key kms kubernetes large launch launching less
    level limit limited linked long low market match max maximum may message min more must name
    network networks new no node nodegroup nodes not number of on only open operation option or out
    pair parameter pending perform placement pod policy pool pools price profile provisioned
    purchasing quota rate reached ready recognized refresh region request requested requests
    required reservation reservations resources response role running s scaling security server
    service seven shrinking small smaller snapshot specified specify spot spread standby started
    state status storage subnet subscribe subscribed successfully sufficient support supported
    system tag taken target template terminating terms than the this tier to too type types unable
    unhealthy unknown unsupported use used user valid validated value vcpu verified volume vpc warm
    was when with yet your zone zones
    """.split()  # noqa: SIM905
)
