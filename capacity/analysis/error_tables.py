"""AWS's launch error codes and texts, as regular expressions. In each table the first match wins.

The codes are those of docs.aws.amazon.com/AWSEC2/latest/APIReference/errors-overview.html, of
EKS's health issues, and the reasons that Karpenter gives a NodeClaim.
"""

from __future__ import annotations

from capacity.core.attempts import ErrorType

Table = dict[ErrorType, tuple[str, ...]]

# Codes that name the cause. A fleet's message may hold several, so specific ones come first.
CODES: Table = {
    ErrorType.KMS_KEY: (r"InvalidKMSKey(\.\w+)?",),
    ErrorType.SPOT_QUOTA: ("MaxSpotInstanceCountExceeded", "SpotQuotaExceeded"),
    ErrorType.VCPU_QUOTA: ("VcpuLimitExceeded", "VCPULimitExceeded"),
    ErrorType.FLEET_QUOTA: (
        "MaxFleetCountExceeded",
        "MaxSpotFleetRequestCountExceeded",
        "FleetQuotaExceeded",
    ),
    ErrorType.INSTANCE_QUOTA: ("InstanceLimitExceeded",),
    ErrorType.VOLUME_QUOTA: ("VolumeLimitExceeded", "MaxIOPSLimitExceeded"),
    ErrorType.INTERFACE_QUOTA: ("NetworkInterfaceLimitExceeded",),
    ErrorType.NO_ADDRESSES: ("InsufficientFreeAddresses(InSubnet)?",),
    ErrorType.ACCOUNT_RESTRICTED: (
        "OptInRequired",
        "(Account)?PendingVerification",
        "SpotSLRCreationFailed",
        "Blocked",
        r"(AuthFailure\.)?ServiceLinkedRoleCreationNotPermitted",
    ),
    ErrorType.DENIED: ("UnauthorizedOperation", "TagPolicyViolation"),
    ErrorType.RESERVATION_NOT_STARTED: (r"InvalidCapacityReservationState\.PendingActivation",),
    ErrorType.RESERVATION_GONE: (r"InvalidCapacityReservationId\.NotFound",),
    ErrorType.TYPE_NOT_OFFERED: ("Ec2InstanceTypeDoesNotExist",),
    ErrorType.SPOT_PRICE: ("SpotMaxPriceTooLow",),
    ErrorType.NO_VOLUME_CAPACITY: ("InsufficientVolumeCapacity",),
    ErrorType.RESERVATION_FULL: ("ReservationCapacityExceeded",),
    ErrorType.NO_CAPACITY: ("Insufficient(Instance|Host)?Capacity(OnHost)?",),
    ErrorType.THROTTLED: ("RequestLimitExceeded", "RequestResourceCountExceeded", "Throttling"),
}

# EC2 gives these codes to narrower causes too, which only the text tells apart.
NARROWER = {
    ErrorType.NO_CAPACITY: (ErrorType.NO_SPOT_CAPACITY, ErrorType.RESERVATION_FULL),
    ErrorType.INSTANCE_QUOTA: (ErrorType.VCPU_QUOTA,),
}

TEXTS: Table = {
    ErrorType.KMS_KEY: (r"\bKMS key",),
    ErrorType.SPOT_QUOTA: ("Max spot instance count exceeded",),
    ErrorType.VCPU_QUOTA: ("current vCPU limit",),
    ErrorType.FLEET_QUOTA: ("maximum (Spot )?Fleet Requests",),
    ErrorType.INSTANCE_QUOTA: (
        r"instance\(s\) are already running",
        "your current instance limit",
        "account-level service limit",  # SageMaker's
        r"quota allows for \d+ more running instance",
    ),
    ErrorType.VOLUME_QUOTA: (
        "Volume limit exceeded",
        "exceeded? (your|the) maximum .{0,40}(storage|IOPS) limit",
    ),
    ErrorType.INTERFACE_QUOTA: ("maximum number of network interfaces has been reached",),
    ErrorType.NO_ADDRESSES: ("(enough|sufficient) free (Ipv[46] |IP )?addresses",),
    ErrorType.ACCOUNT_RESTRICTED: (
        "eligible for Free Tier",
        "accept terms and subscribe",
        "create the service-linked role",
        "account is currently (blocked|being verified)",
        "request for accessing resources in this region is being validated",
        "not subscribed to this service",
    ),
    ErrorType.DENIED: (
        "not authorized to (perform this operation|(use|launch) .{0,30}launch template)",
        "not authorized to perform:? ec2:(RunInstances|Create(Fleet|Tags|LaunchTemplate))",
        "not authorized to perform:? iam:PassRole",
        "Encoded authorization failure message",
        "tag policy does not allow",
    ),
    ErrorType.ARCHITECTURE: ("does not match the architecture",),
    ErrorType.GROUP_IN_OTHER_ZONE: ("in use in another availability zone",),
    ErrorType.GROUP_LIMIT: (
        "Placement groups may not be used with",
        "placement groups? (is|are) not supported",
        "spread placement group.{0,120}(limit|maximum|seven)",
        "(limit|maximum).{0,120}spread placement group",
    ),
    ErrorType.RESERVATION_NOT_STARTED: ("is not (active yet|yet active)",),
    ErrorType.RESERVATION_MISMATCH: ("Reservation's attribute does not match",),
    ErrorType.RESERVATION_GONE: (r"capacity reservation (ID )?\S+ (was not found|does not exist)",),
    ErrorType.MARKET_TYPE: (r"market type \(purchasing\) option is not valid",),
    ErrorType.TYPE_NOT_OFFERED: (
        "not supported in (your|the) requested Availability Zone",
        r"instance type (\S+ )?is not (supported|available) in (this|the|your) \w*\s?(region|zone)",
        "instance types? (does|do) not exist",
    ),
    ErrorType.SPOT_PRICE: ("Spot request price of", "Spot bid price is less than"),
    ErrorType.NO_SPOT_CAPACITY: (
        "no (Spot capacity available|available Spot capacity)",
        "Spot request was not fulfilled",
    ),
    ErrorType.NO_VOLUME_CAPACITY: ("(enough|sufficient) capacity.{0,40}EBS volume",),
    ErrorType.RESERVATION_FULL: ("sufficient compatible and available capacity",),
    ErrorType.NO_CAPACITY: (r"do not have sufficient (\S+ )?capacity", r"\bInsufficient capacity"),
    ErrorType.THROTTLED: ("Request limit exceeded", r"\bRate exceeded"),
    ErrorType.UNSUPPORTED: ("configuration is currently not supported",),
    ErrorType.CLIENT_ERROR: (r"Client\.InternalError",),
    ErrorType.INVALID_TEMPLATE: (
        # Something that the launch names is missing.
        r"\b(AMI|image|key pair|security group|snapshot|launch template|placement group|subnet"
        r"|instance profile)\b.{0,200}(does not exist|do not exist|not found|is unknown)",
        r"\bAMI \S+ is (pending|disabled)|Not authorized for images",
        "No default (VPC|subnet)",
        # A parameter is rejected.
        r"\bparameter\b.{0,120}\b(invalid|not (valid|recognized|supported|allowed)|cannot|must)\b",
        r"\bmust (contain|specify|include)\b|\b(is|are) required (for|to|when|with)\b",
        r"\bInvalid (value|device name|IAM Instance Profile|id|availability zone|BASE64)\b",
        r"\b(cannot|can't|may not) (specify|be (specified|used|combined|associated))\b",
        r"\bcan only be (used|specified)\b|\bonly supported (for|on|with)\b",
        r"\b(does|do) not support\b|\bnot (supported|compatible) (for|by|with|on)\b",
        r"\b(configuration|instance type|volume|option)\b.{0,80}\b(is|are) not supported",
        r"\b(is|are) too (high|low|large|small|long)\b|smaller than +snapshot|is limited to \d+",
        # Two settings contradict each other.
        "belong to different networks|not linked to the VPC|duplicate instance pools",
        "either a CapacityReservationId or a CapacityReservationPreference",
        "valid fully-formed launch template",
    ),
}

# Codes that cover many causes, and so count only where the text names none.
GENERAL_CODES: Table = {
    ErrorType.DENIED: ("AuthFailure",),
    ErrorType.INVALID_TEMPLATE: (
        r"Invalid(?!ClientTokenId|InstanceID|Action)[A-Z]\w+(\.\w+)?",
        "Missing(Parameter|Input)|UnknownParameter|UnsupportedOperation|VPCIdNotSpecified",
        "VPCResourceNotSpecified|EncryptedVolumesNotSupported|VolumeTypeNotAvailableInZone",
        # These limits are on one instance's settings, and no quota raises them.
        "(Attachment|PrivateIpAddress|SecurityGroupsPer(Instance|Interface)|Tag)LimitExceeded",
        "LaunchTemplateNotFound",
        "AMINotFound|AMIAuthorizationFailure|InstanceProfileNameInvalid|UserDataSizeLimitExceeded",
        "SecurityGroupSubnetVPCMismatch",
        "(AmiId|Ec2SecurityGroup|Ec2LaunchTemplate|Ec2Subnet|IamInstanceProfile)NotFound",
    ),
    ErrorType.UNSUPPORTED: ("Unsupported",),
    ErrorType.UNFULFILLABLE: ("UnfulfillableCapacity",),
}
