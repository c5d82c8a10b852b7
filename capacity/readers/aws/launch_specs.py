"""Works out how a group launches: its template version, after the group's own overrides."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from capacity.core.coverage import ResourceType
from capacity.core.pools import LaunchSpec
from capacity.core.resources import Instance, TemplateVersion
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.records import Record, Records, tags_of, text_of
from capacity.readers.aws.resources import find_placement_group, template_policy
from capacity.times import optional_time

UNKNOWN_LAUNCH = LaunchSpec(None, tenancy=None, settings_known=False)


class LaunchSpecs:
    def __init__(self, records: Records, snapshot: Snapshot) -> None:
        self._snapshot = snapshot
        self._versions: dict[str, dict[int, LaunchSpec]] = {}  # by template id and by template name
        self.instance_tags: dict[tuple[str, int], dict[str, str]] = {}  # by template and version
        records.convert(ResourceType.LAUNCH_TEMPLATES, self._add_version)
        for versions in snapshot.templates.values():
            versions.sort(key=lambda version: version.version)
        self._configurations = dict(
            records.convert(ResourceType.LAUNCH_CONFIGURATIONS, self._configuration)
        )

    def of_template(self, specification: Record | None) -> LaunchSpec:
        specification = specification or {}
        key = specification.get("LaunchTemplateId") or specification.get("LaunchTemplateName")
        versions = self._versions.get(str(key), {})
        wanted = str(specification.get("Version") or "$Default")
        if wanted == "$Latest" and versions:
            return replace(versions[max(versions)], follows=wanted)
        if wanted.isdecimal():
            return versions.get(int(wanted), UNKNOWN_LAUNCH)
        defaults = (x for x in versions.values() if x.template and x.template.is_default)
        return next((replace(x, follows="$Default") for x in defaults), UNKNOWN_LAUNCH)

    def of_group(self, group: Record, instances: list[Instance]) -> list[LaunchSpec]:
        mixed = (group.get("MixedInstancesPolicy") or {}).get("LaunchTemplate") or {}
        if name := text_of(group, "LaunchConfigurationName"):
            base = self._configurations.get(name) or replace(UNKNOWN_LAUNCH, configuration=name)
        else:
            base = self.of_template(
                mixed.get("LaunchTemplateSpecification") or group.get("LaunchTemplate")
            )
        return [
            self.with_image(self._under_group(launch, group), instances)
            for override in mixed.get("Overrides") or [{}]
            for launch in self._overridden(base, override, instances)
        ]

    def with_image(self, launch: LaunchSpec, instances: list[Instance]) -> LaunchSpec:
        """Platform and architecture follow the image. Where it is hidden, its instances tell."""
        if image := self._snapshot.images.get(launch.image_id or ""):
            launch = replace(launch, architecture=image.architecture, platform=image.platform)
        if launch.platform:
            return launch
        by_id = (launch.image_id or "").startswith("ami-")  # or else an SSM alias, or none
        seen = {i.platform for i in instances if not by_id or i.image_id == launch.image_id}
        return replace(launch, platform=seen.pop()) if len(seen) == 1 else launch

    def _overridden(
        self, base: LaunchSpec, override: Record, instances: list[Instance]
    ) -> Iterator[LaunchSpec]:
        if own_template := override.get("LaunchTemplateSpecification"):
            base = self.of_template(own_template)
        weight = override.get("WeightedCapacity")
        launch = replace(
            base,
            instance_type=text_of(override, "InstanceType") or base.instance_type,
            weight=int(weight) if weight else None,
            image_id=override.get("ImageId") or base.image_id,
        )
        if override.get("InstanceRequirements") or launch.instance_type is None:
            # Chosen by attributes, or by an unread template: only what runs shows the types.
            running = sorted({instance.instance_type for instance in instances if instance.alive})
            yield from (replace(launch, instance_type=name) for name in running)
            if running and not override.get("InstanceRequirements"):
                return
            launch = replace(launch, instance_type=None)
        yield launch

    def _under_group(self, launch: LaunchSpec, group: Record) -> LaunchSpec:
        specification = group.get("CapacityReservationSpecification") or {}
        target = specification.get("CapacityReservationTarget") or {}
        policy = launch.policy.under_group(
            specification.get("CapacityReservationPreference"),
            tuple(target.get("CapacityReservationIds") or ()),
            tuple(target.get("CapacityReservationResourceGroupArns") or ()),
        )
        market = launch.market
        distribution = (group.get("MixedInstancesPolicy") or {}).get("InstancesDistribution") or {}
        if segments := distribution.get("DistributionSegments"):
            kinds = {kind for part in segments for kind in part.get("TargetCapacityTypes") or ()}
            policy = replace(policy, opted_out=False, required="on-demand" not in kinds)
            market = "+".join(sorted(kinds - {"on-demand"})) or "on-demand"
            market = market.replace("on-demand-capacity-reservation", "on-demand")
        own_group = find_placement_group(self._snapshot, text_of(group, "PlacementGroup"))
        return replace(
            launch,
            policy=policy,
            market=market,
            placement_group=own_group or launch.placement_group,
        )

    def _add_version(self, record: Record) -> None:
        data = record["LaunchTemplateData"]
        version = TemplateVersion(
            id=record["LaunchTemplateId"],
            name=str(record.get("LaunchTemplateName", "")),
            version=int(record["VersionNumber"]),
            is_default=bool(record.get("DefaultVersion")),
            created_at=optional_time(record.get("CreateTime")),
            created_by=record.get("CreatedBy"),
            settings=dict(_flatten({k: v for k, v in data.items() if k != "UserData"})),
        )
        placement = data.get("Placement") or {}
        launch = LaunchSpec(
            instance_type=text_of(data, "InstanceType"),
            image_id=text_of(data, "ImageId"),
            tenancy=placement.get("Tenancy") or "default",
            market=(data.get("InstanceMarketOptions") or {}).get("MarketType") or "on-demand",
            placement_group=find_placement_group(
                self._snapshot, text_of(placement, "GroupName"), text_of(placement, "GroupId")
            ),
            policy=template_policy(data),
            template=version,
        )
        self._snapshot.templates.setdefault(version.id, []).append(version)
        self._snapshot.template_launches[version.id, version.version] = launch
        tagged = (x for x in data.get("TagSpecifications") or () if _for_instances(x))
        self.instance_tags[version.id, version.version] = tags_of(next(tagged, {}))
        for key in (version.id, version.name):
            self._versions.setdefault(key, {})[version.version] = launch

    def _configuration(self, record: Record) -> tuple[str, LaunchSpec]:
        return str(record["LaunchConfigurationName"]), LaunchSpec(
            instance_type=text_of(record, "InstanceType"),
            image_id=text_of(record, "ImageId"),
            tenancy=record.get("PlacementTenancy") or "default",
            market="spot" if record.get("SpotPrice") else "on-demand",
            configuration=str(record["LaunchConfigurationName"]),
        )


def _for_instances(specification: Record) -> bool:
    return specification.get("ResourceType") == "instance"


def _flatten(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key in sorted(value):
            yield from _flatten(value[key], f"{path}.{key}" if path else key)
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _flatten(item, f"{path}[{index}]")
    elif value is not None:
        yield path, str(value)
