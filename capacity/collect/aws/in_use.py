"""What an account refers to, so that a poll asks about nothing else."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

from capacity.aws_calls.row import Record
from capacity.collect.aws.direct_launches import DirectLaunches, instances_in
from capacity.collect.aws.groups import fingerprint, overrides_of, template_references


@dataclass(frozen=True)
class InUse:
    types: list[str]  # reserved ones first
    images: list[str]
    targets_resource_group: bool
    held_by_others: list[str]  # reservations with more slots in use than we have instances
    fingerprint: int  # changes with the templates in use and the reservations

    @classmethod
    def of(
        cls,
        reservations: list[Record],
        groups: list[Record],
        templates: list[Record],
        configurations: list[Record],
        node_groups: list[Record],
        launches: list[Record],
        direct: DirectLaunches,
    ) -> InUse:
        used = _settings_in_use(templates, groups, node_groups)
        settings = [*used, *configurations, *(o for group in groups for o in overrides_of(group))]
        # These come and go with each launch, so they stay out of the fingerprint.
        passing = _settings_of(templates, {name for name, _ in direct.templates})
        instances = instances_in(launches)
        types = [
            *(record.get("InstanceType") for record in [*reservations, *settings]),
            *(name for record in node_groups for name in record.get("instanceTypes") or []),
            *(m.get("InstanceType") for group in groups for m in group.get("Instances") or []),
            *(record.get("InstanceType") for record in [*instances, *passing]),
            *direct.types,
        ]
        images = {str(record.get("ImageId")) for record in [*settings, *passing]} | {*direct.images}
        reserved = [
            [r["CapacityReservationId"], r.get("State"), r.get("TotalInstanceCount")]
            for r in reservations
        ]
        return cls(
            types=[name for name in dict.fromkeys(types) if name],
            images=sorted(image for image in images if image.startswith("ami-")),
            targets_resource_group=direct.targets_resource_group
            or any(map(_targets_group, [*used, *passing, *groups, *instances])),
            held_by_others=_held_by_others(reservations, instances),
            fingerprint=fingerprint(sorted(map(fingerprint, [*settings, *reserved]))),
        )


def _held_by_others(reservations: list[Record], instances: list[Record]) -> list[str]:
    ours = Counter(instance.get("CapacityReservationId") for instance in instances)
    return [
        r["CapacityReservationId"]
        for r in reservations
        if r.get("State") == "active"
        and r.get("TotalInstanceCount", 0) - r.get("AvailableInstanceCount", 0)
        > ours[r["CapacityReservationId"]]
    ]


def _settings_in_use(
    templates: list[Record], groups: list[Record], node_groups: list[Record]
) -> list[Record]:
    wanted = {
        reference.get("LaunchTemplateId") or reference.get("LaunchTemplateName")
        for group in groups
        for reference in template_references(group)
    }
    wanted |= {(record.get("launchTemplate") or {}).get("id") for record in node_groups}
    return _settings_of(templates, wanted)


def _settings_of(templates: list[Record], wanted: Collection[str | None]) -> list[Record]:
    return [
        version.get("LaunchTemplateData") or {}
        for version in templates
        if version["LaunchTemplateId"] in wanted or version.get("LaunchTemplateName", "") in wanted
    ]


def _targets_group(record: Record) -> bool:
    specification = record.get("CapacityReservationSpecification") or {}
    target = specification.get("CapacityReservationTarget") or {}
    return any(value for key, value in target.items() if "ResourceGroup" in key)
