"""What a subnet is for, as far as its own record shows. Route tables are not read."""

from __future__ import annotations

import re

from capacity.readers.aws.records import Record, tags_of

_ROLE_TAG = "kubernetes.io/role/"
_NAMING_TAGS = re.compile(r"name|tier|network|role|purpose|(.*subnet.?)?type", re.IGNORECASE)
_WORDS = {
    "public": ("public", "pub", "dmz", "ingress"),
    "isolated": ("isolated", "intra", "database", "db", "rds", "elasticache", "redshift"),
    "pods": ("pod", "pods", "cni"),
    "transit": ("tgw", "transit", "firewall", "endpoint", "endpoints"),
}
_SHARED_ADDRESS_SPACE = re.compile(r"100\.(6[4-9]|[7-9]\d|1[01]\d|12[0-7])\.")  # usual for pods


def purpose_of(record: Record) -> tuple[str, ...]:
    """Empty for a private subnet with no special role."""
    tags = tags_of(record)
    names = " ".join(value for key, value in tags.items() if _NAMING_TAGS.fullmatch(key))
    words = {*re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", names).lower())}
    signs = {purpose for purpose, marks in _WORDS.items() if words.intersection(marks)}
    signs |= {key.removeprefix(_ROLE_TAG) for key in tags if key.startswith(_ROLE_TAG)}
    if record.get("MapPublicIpOnLaunch"):
        signs.add("public-ip")
    if _SHARED_ADDRESS_SPACE.match(str(record.get("CidrBlock"))):
        signs.add("pods")
    if record.get("Ipv6Native"):
        signs.add("ipv6-only")
    if record.get("OutpostArn"):
        signs.add("outpost")
    return tuple(sorted(signs))
