"""Every form of snippet: each change to each sort of pool in each tool, and all that cases give."""

import re
from dataclasses import dataclass, replace
from functools import cache

import yaml

from capacity.core.changes import PoolChange, Topic
from capacity.core.pools import PoolKind, Tool
from capacity.launchers import BY_KIND
from capacity.launchers.wording import Edit
from capacity.rules import diagnose
from tests.support.accounts import GPU, Account, in_group, prefer, target
from tests.support.pinned import cases
from tests.support.what_if import case_snapshot

OTHER = "p4de.24xlarge"
RESERVATION, SUBNETS = "cr-0123456789abcdef0", ("subnet-0123456789abcdef0",)
BLOCK = {"reservation_id": RESERVATION, "market": "capacity-block"}
CHANGES = [
    {"placement_group": ""},
    {"placement_group": "other"},
    {"reservation_id": RESERVATION},
    {"reservation_id": ""},
    BLOCK,
    BLOCK | {"subnets": SUBNETS, "instance_types": (GPU,), "placement_group": ""},
    {"reservation_id": RESERVATION, "subnets": SUBNETS, "split_off": 2},
    {"market": "capacity-block"},
    {"market": "on-demand"},
    {"market": "interruptible-capacity-reservation"},
    {"instance_types": (OTHER,)},
    {"instance_types": (OTHER, GPU), "prioritized": True},
    {"subnets": SUBNETS},
    {"spot_price_cap": ""},
    {"max_size": 9},
    {"desired": 9},
    {"resume_launches": True},
    {"limit": ("cpu", "200")},
]
GROUPED = (PoolKind.AUTO_SCALING_GROUP, PoolKind.EKS_NODE_GROUP)
GROUP_TOOLS = (
    *(Tool.AWS_CLI, Tool.EKSCTL, Tool.CLOUDFORMATION),
    *(Tool.TERRAFORM, Tool.TERRAFORM_EKS_MODULE),
)


@dataclass(frozen=True)
class Form:
    tool: str
    language: str
    text: str
    kind: str | None = None  # of the pool

    def sections(self):
        """The text under each heading that names a resource."""
        parts = re.split(
            r"^# In the (?:Properties of the )?(aws_\w+|AWS::[\w:]+):$", self.text, flags=re.M
        )
        return list(zip(parts[1::2], parts[2::2], strict=True))

    @property
    def data(self):
        return yaml.safe_load(self.text) or {}


def _sorts_of_pool():
    account = Account()
    efa = {"NetworkInterfaces": [{"InterfaceType": "efa"}], "Placement": {"GroupId": "pg-tight"}}
    weighted = [{"InstanceType": GPU, "WeightedCapacity": "8"}]
    account.group(2, name="plain", template=in_group())
    account.group(2, name="latest", version="$Latest", template=target(RESERVATION) | efa)
    account.group(2, name="own", PlacementGroup="tight", **prefer("none"))
    account.group(2, name="mixed", types=weighted, mix={"SpotMaxPrice": "1"}, template=in_group())
    for name, types in (("listed", [GPU]), ("in-template", None)):
        account.group(2, name=name, types=[GPU], template=target(RESERVATION) | in_group())
        account.node_group(launchTemplate={"id": f"lt-{name}", "version": "1"}, instanceTypes=types)
    snapshot = account.diagnose().snapshot
    plain = next(pool for pool in snapshot.pools if pool.name == "plain")
    others = [
        replace(
            plain,
            name="lab/queue/gpu",
            kind=kind,
            tool=launcher.tool or Tool.AWS_CLI,
            group_name=None,
            launcher_ids=("id-1", "id-2"),
        )
        for kind, launcher in BY_KIND.items()
        if kind not in GROUPED
    ]
    return snapshot, [*snapshot.pools, *others]


def _from_launchers():
    snapshot, pools = _sorts_of_pool()
    for pool in pools:
        for topic in Topic:
            shown = BY_KIND[pool.kind].inspect(snapshot, pool, topic)
            yield Form(shown.tool or pool.tool, shown.language, shown.snippet, pool.kind)
        for tool in GROUP_TOOLS if pool.kind in GROUPED else (pool.tool,):
            for settings in CHANGES:
                edit = Edit(snapshot, pool, PoolChange(pool.name, **settings), tool)
                wording = BY_KIND[pool.kind].word(edit)
                yield Form(wording.tool or tool, wording.language, wording.snippet, pool.kind)


def _from_cases():
    for case in cases():
        diagnosis = diagnose(case_snapshot(case))
        kinds = {pool.name: pool.kind for pool in diagnosis.snapshot.pools}
        for finding in diagnosis.findings:
            kind = kinds.get(getattr(finding.fix.change, "pool", finding.subject))
            for fix in (finding.fix, *finding.fix.other_tools):
                yield Form(fix.tool, fix.language, fix.snippet, kind)


@cache
def all_forms():
    return [form for form in dict.fromkeys([*_from_launchers(), *_from_cases()]) if form.text]


def forms_for(tool):
    found = [form for form in all_forms() if form.tool == tool and form.language != "shell"]
    assert found
    return found


def aws_commands():
    shell = (form.text for form in all_forms() if form.language == "shell")
    return sorted({text for text in shell if re.match(r"(\w+=\$\()?aws ", text)})


def merged(base, part):
    """`part` laid over `base`, as a user would edit it in. A list's first item is edited too."""
    if isinstance(base, dict) and isinstance(part, dict):
        return base | {key: merged(base.get(key), value) for key, value in part.items()}
    if isinstance(base, list) and isinstance(part, list) and base and isinstance(base[0], dict):
        return [merged(base[0], item) for item in part]
    return part
