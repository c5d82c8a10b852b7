"""Three days in two made-up accounts."""

from __future__ import annotations

from dashboard.demo.script import Account, Group, Slots, Turn, made_up_id

HISTORY_HOURS = 72
LONG_AGO = -24 * 20
A, B, C = "use1-az4", "use1-az6", "use1-az2"
RESEARCH_ID, PLATFORM_ID = "111122223333", "444455556666"

PRICES = {
    "c6i.4xlarge": 0.68,
    "c6i.8xlarge": 1.36,
    "c7g.2xlarge": 0.29,
    "g4dn.12xlarge": 3.912,
    "g5.2xlarge": 1.212,
    "g5.12xlarge": 5.672,
    "g5.48xlarge": 16.288,
    "m5.2xlarge": 0.384,
    "m5a.4xlarge": 0.688,
    "m5a.8xlarge": 1.376,
    "m6i.xlarge": 0.192,
    "m6i.2xlarge": 0.384,
    "p3dn.24xlarge": 31.212,
    "p4d.24xlarge": 21.957642,
    "p5.48xlarge": 55.04,
    "r6i.4xlarge": 1.008,
    "r7i.16xlarge": 4.2336,
}
QUOTAS = {"L-1216C47A": 4096, "L-417A185B": 3072, "L-DB2E81BA": 1920}
TIGHT_QUOTAS = {PLATFORM_ID: {"L-DB2E81BA": 320}}

FAILED = "Could not launch On-Demand Instances. {} Launching EC2 instance failed."
OVER_QUOTA = FAILED.format(
    "VcpuLimitExceeded - You have requested more vCPU capacity than your current vCPU limit of 320 "
    "allows for the instance bucket that the specified instance type belongs to. Please visit "
    "http://aws.amazon.com/contact-us/ec2-request to request an adjustment to this limit."
)
NO_ADDRESSES = FAILED.format(
    "InsufficientFreeAddressesInSubnet - There are not enough free addresses in subnet "
    f"'{made_up_id('subnet', PLATFORM_ID, C)}' to satisfy the requested number of instances."
)


def no_capacity(instance_type: str, zone: str, others: str) -> str:
    return FAILED.format(
        f"InsufficientInstanceCapacity - We currently do not have sufficient {instance_type} "
        f"capacity in the Availability Zone you requested ({zone}). Our system will be working on "
        f"provisioning additional capacity. You can currently get {instance_type} capacity by not "
        f"specifying an Availability Zone in your request or choosing {others}."
    )


def steady(count: int) -> list[Turn]:
    return [Turn(LONG_AGO, count, count)]


def daily(low: int, high: int) -> list[Turn]:
    """Up for half of each day. Groups share these hours, so that few polls tell the story."""
    counts = zip((LONG_AGO, -78, -66, -54, -42, -30, -18, -6), (low, high) * 4, strict=True)
    return [Turn(hour, count, count) for hour, count in counts]


STUDY = Slots("study", "p3dn.24xlarge", A, 16, starts=LONG_AGO)
TRAIN = Slots("train", "p4d.24xlarge", B, 16, starts=-2)
FINETUNE = Slots("finetune", "g5.48xlarge", B, 3, starts=-18)
SHARED = Slots("shared-inference", "g5.2xlarge", B, 4, starts=LONG_AGO)
LAST_BLOCK = Slots("ablation", "p5.48xlarge", A, 2, starts=-66, ends=-42, block=True)
NEXT_BLOCK = Slots("pretrain", "p5.48xlarge", A, 8, starts=22, ends=22 + 7 * 24, block=True)
FAILOVER = Slots("failover", "r6i.4xlarge", A, 6, LONG_AGO, tags={"nodegap:standby": "true"})

EKSCTL = {"alpha.eksctl.io/cluster-name": "study", "team": "research"}
TERRAFORM = {"ManagedBy": "terraform", "team": "platform"}
KARPENTER = {"karpenter.sh/nodepool": "gpu", "eks:eks-cluster-name": "train", "team": "platform"}
SLURM = {
    "parallelcluster:cluster-name": "cfd",
    "parallelcluster:node-type": "Compute",
    "parallelcluster:queue-name": "solve",
    "parallelcluster:compute-resource-name": "c6i",
}

RESEARCH = Account(
    "research",
    RESEARCH_ID,
    "us-east-1",
    {A: "us-east-1a", B: "us-east-1b", C: "us-east-1c"},
    reservations=[STUDY, FINETUNE, SHARED, LAST_BLOCK, NEXT_BLOCK],
    cluster="study",
    unobserved=(-15, -12),
    groups=[
        Group(
            "study/workers",
            ["p3dn.24xlarge"],
            A,
            [
                *steady(16),
                Turn(-3.5, 0, 0),
                Turn(-3, 16, 11, no_capacity("p3dn.24xlarge", "us-east-1a", "us-east-1c")),
            ],
            reservation=STUDY,
            placement_group=(-3.25, "eksctl-study-nodegroup-workers-pg"),
            tags=EKSCTL,
        ),
        Group(
            "study/inference",
            ["g5.12xlarge"],
            C,
            [
                *daily(4, 8)[:5],
                Turn(-30, 10, 5, no_capacity("g5.12xlarge", "us-east-1c", "us-east-1a")),
                Turn(-28.5, 10, 10),
                *daily(4, 8)[6:],
            ],
            tags=EKSCTL,
        ),
        Group("study/finetune", ["g5.48xlarge"], B, [Turn(-6, 3, 3)], tags=EKSCTL),
        Group("study/system", ["m6i.xlarge"], A, steady(3), tags=EKSCTL),
        Group("study/batch", ["r7i.16xlarge"], B, steady(1), max_size=2, tags=EKSCTL),
        Group("study/preprocess", ["c6i.4xlarge"], B, daily(2, 6), tags=EKSCTL),
        Group(
            "study/ablation",
            ["p5.48xlarge"],
            A,
            [Turn(-66, 2, 2), Turn(-42.5, 0, 0)],
            reservation=LAST_BLOCK,
            tags=EKSCTL,
        ),
        Group(
            "study/pretrain",
            ["p5.48xlarge"],
            A,
            [Turn(-6, 0, 0)],
            reservation=NEXT_BLOCK,
            max_size=6,
            tags=EKSCTL,
        ),
    ],
)

PLATFORM = Account(
    "platform",
    PLATFORM_ID,
    "us-east-1",
    {A: "us-east-1b", B: "us-east-1c", C: "us-east-1a"},
    reservations=[FAILOVER, SHARED, TRAIN],
    full_subnets={C: -0.75},
    groups=[
        Group("prod/web", ["m6i.2xlarge"], A, daily(6, 12), tags=TERRAFORM),
        Group("prod/api", ["c7g.2xlarge"], B, steady(9), tags=TERRAFORM),
        Group("prod/embeddings", ["g5.2xlarge"], B, steady(4), SHARED, tags=TERRAFORM),
        Group("etl", ["m6i.xlarge", "m6i.2xlarge"], A, daily(2, 5), buys="m6i.2xlarge"),
        Group(
            "render-farm",
            ["g4dn.12xlarge"],
            A,
            [*steady(4), Turn(-1.5, 10, 6, OVER_QUOTA)],
            tags=TERRAFORM,
        ),
        Group(
            "ci-runners",
            ["c6i.4xlarge"],
            C,
            [*steady(6), Turn(-0.75, 14, 9, NO_ADDRESSES)],
            tags=TERRAFORM,
        ),
        Group(
            "train-gpu",
            ["p4d.24xlarge"],
            B,
            [Turn(-2, 16, 11, no_capacity("p4d.24xlarge", "us-east-1c", "us-east-1a"))],
            reservation=TRAIN,
            placement_group=(-2.5, "efa-tight"),
            tags=KARPENTER,
            per_request=True,
        ),
        Group("cfd-first", ["c6i.8xlarge"], A, steady(2), tags=SLURM, per_request=True),
        Group("cfd-second", ["c6i.8xlarge"], B, [Turn(-6, 3, 3)], tags=SLURM, per_request=True),
    ],
)

ACCOUNTS = (RESEARCH, PLATFORM)
