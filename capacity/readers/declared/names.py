"""The names that declared resources really get, against their limits."""

from __future__ import annotations

from capacity.core.derived_names import GAP, NAME_LIMITS, DerivedName
from capacity.readers.declared.launches import Stack
from capacity.readers.declared.values import Resource, Setting, Unknown

# Stand-ins of the least length that the real values can have.
ACCOUNT = Unknown("the account id", "123456789012")
REGION = Unknown("the region", "us-east-1")


def name_of(resource: Resource) -> tuple[Setting, str]:
    """The setting that names it, and as much of the name as is certain."""
    setting = resource.settings.get(*NAME_LIMITS[resource.kind][0])
    name = setting.value.sketch if isinstance(setting.value, Unknown) else setting.text or GAP
    is_root = name == "ROOT" and resource.kind == "aws_ecr_pull_through_cache_rule"
    return setting, GAP if is_root else name


def add_names(stack: Stack) -> None:
    for resource in stack.resources:
        if resource.kind not in NAME_LIMITS:
            continue
        limit = NAME_LIMITS[resource.kind][1]
        setting, name = name_of(resource)
        # One that has an ARN exists, under older limits perhaps.
        if (fault := limit.fault(name)) and not resource.settings.get("arn").text:
            stack.snapshot.derived_names.append(
                DerivedName(resource.address, limit, name, fault, stack.tool, setting.location)
            )
        elif GAP in name and setting and not resource.settings.unknown:
            what = f"the {limit.noun}"
            stack.not_checked("derived-name-invalid", resource.address, what, setting)
