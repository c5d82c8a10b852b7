"""Names that a config builds from its inputs, and the limits of the resources that bear them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from capacity.core.documents import Location
from capacity.core.pools import Tool

GAP = "\0"  # stands in a name for a part that is not known, and may be empty


@dataclass(frozen=True)
class NameLimit:
    noun: str
    shortest: int
    longest: int
    characters: str  # the inside of a character class
    alphabet: str  # the same in words
    shape: str = ".*"
    shape_rule: str = ""

    def length_fault(self, name: str) -> str | None:
        length = len(name.replace(GAP, ""))
        if length <= self.longest:
            return None
        about = "at least " if GAP in name else ""
        return f"has {about}{length} characters, over the limit of {self.longest}"

    def character_fault(self, name: str) -> str | None:
        refused = re.search(f"[^{GAP}{self.characters}]", name)
        return f"contains {refused[0]!r}, and only {self.alphabet} are allowed" if refused else None

    def fault(self, name: str) -> str | None:
        if found := self.length_fault(name) or self.character_fault(name):
            return found
        if len(name) < self.shortest and GAP not in name:
            return f"is shorter than {self.shortest} characters"
        return None if re.fullmatch(self.shape, name.replace(GAP, "a")) else self.shape_rule


_ECR = (
    "a-z0-9._/-",
    "lower-case letters, digits and . _ - /",
    "[a-z0-9](.*[a-z0-9/])?",
    "must start and end with a letter or digit",
)
_BALANCER = (
    "A-Za-z0-9-",
    "letters, digits and hyphens",
    "[^-](.*[^-])?",
    "must not start or end with a hyphen",
)
# By Terraform's name for the resource type: the settings that hold the name, and its limit.
NAME_LIMITS = {
    "aws_s3_bucket": (
        ("bucket", "bucket_name"),
        NameLimit(
            "S3 bucket name",
            3,
            63,
            "a-z0-9.-",
            "lower-case letters, digits, dots and hyphens",
            r"(?!.*\.\.)[a-z0-9].*[a-z0-9]|a",
            "must start and end with a letter or digit, and have no two dots in a row",
        ),
    ),
    "aws_ecr_pull_through_cache_rule": (
        ("ecr_repository_prefix",),
        NameLimit("ECR pull-through prefix", 2, 30, *_ECR),
    ),
    "aws_ecr_repository": (
        ("name", "repository_name"),
        NameLimit("ECR repository name", 2, 256, *_ECR),
    ),
    "aws_iam_role": (
        ("name", "role_name"),
        NameLimit("IAM role name", 1, 64, "A-Za-z0-9_+=,.@-", "letters, digits and _ + = , . @ -"),
    ),
    "aws_lb": (("name",), NameLimit("load balancer name", 1, 32, *_BALANCER)),
    "aws_lb_target_group": (("name",), NameLimit("target group name", 1, 32, *_BALANCER)),
}


@dataclass(frozen=True)
class Admitted:
    """A value that a parameter's constraints let through."""

    parameter: str
    constraint: str  # "AllowedPattern ^[a-z]+$"
    value: str
    longest_safe: int | None  # the parameter's length at which this name still fits
    location: Location | None = None


@dataclass(frozen=True)
class DerivedName:
    """A name that breaks its resource's limit, as written or for an admitted value."""

    resource: str
    limit: NameLimit
    name: str
    fault: str
    tool: Tool
    location: Location | None = None
    admitted: Admitted | None = None  # None: the name that the files really give
