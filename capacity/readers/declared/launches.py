"""Launch settings, places and reservations as a set of files declares them."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from capacity.core.documents import Location
from capacity.core.findings import NotChecked
from capacity.core.pools import LaunchSpec, Pool, Tool
from capacity.core.resources import (
    LINUX,
    PlacementGroup,
    Reservation,
    ReservationPolicy,
    SubnetOrZone,
)
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.resources import find_placement_group
from capacity.readers.budget import charge
from capacity.readers.declared.values import Reference, Resource, Setting, Unknown

_STEPS_PER_POOL, _STEPS_PER_TYPE = 100, 100  # for what the rules will do with each
_TYPE = re.compile(r"[a-z][a-z0-9-]*\.[a-z0-9-]+")
_ZONE = re.compile(r"([a-z]{2,4}(?:-[a-z]+)+-\d+)(?:[a-z]|-[a-z0-9-]+)")
_REGION = re.compile(r"[a-z]{2,4}(-[a-z]+)+-\d+")
_RESERVATION_ID = re.compile(r"cr-[0-9a-z]+")


@dataclass
class Template:
    """What a launch template says, and where."""

    launch: LaunchSpec = field(default_factory=lambda: LaunchSpec(None))
    instance_type: Setting = field(default_factory=lambda: Setting(None))
    locations: dict[str, Location] = field(default_factory=dict)
    own_image: bool = False
    user_data: object = None

    def mark(self, name: str, setting: Setting) -> None:
        if setting and setting.location:
            self.locations[name] = setting.location


def type_name(setting: Setting) -> str | None:
    return setting.text if setting.text and _TYPE.fullmatch(setting.text) else None


def region_name(setting: Setting) -> str | None:
    return setting.text if setting.text and _REGION.fullmatch(setting.text) else None


class Stack:
    """Resources that are deployed together, and so may name each other."""

    def __init__(
        self, snapshot: Snapshot, tool: Tool, region: str | None, resources: Iterable[Resource] = ()
    ) -> None:
        self.snapshot, self.tool, self.region = snapshot, tool, region
        self.resources = list(resources)
        self._reservation_ids: dict[Resource, str] = {}

    def of_kind(self, kind: str) -> list[Resource]:
        charge(items=len(self.resources))
        return [resource for resource in self.resources if resource.kind == kind]

    def find(self, kind: str, name: Setting) -> Resource | None:
        if isinstance(name.value, Reference):
            resource = name.value.resource
            return resource if resource and resource.kind == kind else None
        keys = ("id", "arn", "name", "launch_template_name", "group_name", "placement_group_id")
        for resource in self.of_kind(kind) if name.text else ():
            if any(resource.settings.get(key).text == name.text for key in keys):
                return resource
        return None

    def not_checked(self, rule: str, subject: str, what: str, setting: Setting) -> None:
        why = (
            setting.value.why
            if isinstance(setting.value, Unknown)
            else ("a value that nodegap cannot read")
        )
        reason = f"{what} could not be resolved: it depends on {why[:300]}"
        self.snapshot.unresolved.append(NotChecked(rule, reason, subject, (), setting.location))

    def zone(self, name: Setting, zone_id: str | None = None) -> SubnetOrZone:
        zone = name.text if name.text and _ZONE.fullmatch(name.text) else None
        return SubnetOrZone(None, zone, zone_id or self.snapshot.zone_ids.get(zone or ""))

    def subnet(self, subnet: Setting) -> SubnetOrZone:
        if known := self.snapshot.subnets.get(subnet.text or ""):
            return known.place
        if declared := self.find("aws_subnet", subnet):
            return replace(self._zone_of(declared.settings), subnet_id=subnet.text)
        return SubnetOrZone(subnet.text)

    def places(self, subnets: Setting, zones: Setting | None = None) -> list[SubnetOrZone]:
        if subnets or zones is None:
            places = [self.subnet(subnet) for subnet in subnets.items()]
        else:
            places = [self.zone(zone) for zone in zones.items()]
        return places if any(place != SubnetOrZone() for place in places) else []

    def _zone_of(self, settings: Setting) -> SubnetOrZone:
        zone_id = settings.get("availability_zone_id").text
        return self.zone(settings.get("availability_zone"), zone_id)

    def placement_group(self, name: Setting) -> PlacementGroup | None:
        if declared := self.find("aws_placement_group", name):
            settings = declared.settings
            return PlacementGroup(
                name=settings.get("name", "group_name").text or declared.address,
                strategy=settings.get("strategy").text,
                added_by=settings.get("added_by").text or "",
            )
        text = name.text or ""
        if text.startswith("arn:"):
            return find_placement_group(self.snapshot, None, arn=text)
        if re.fullmatch(r"pg-[0-9a-f]{8,17}", text):
            return find_placement_group(self.snapshot, None, text)
        return find_placement_group(self.snapshot, text)

    def add_reservations(self) -> None:
        for resource in self.of_kind("aws_ec2_capacity_reservation"):
            self._add_reservation(resource, is_block=False)
        for resource in self.of_kind("aws_ec2_capacity_block_reservation"):
            self._add_reservation(resource, is_block=True)

    def _add_reservation(self, resource: Resource, is_block: bool) -> None:
        settings, known = resource.settings, self.snapshot.reservations
        name = settings.get("id").text or resource.address
        if name == resource.address and name in known:
            name = f"{name} ({resource.location})"
        count = settings.get("instance_count").number()
        criteria, tenancy = settings.get("instance_match_criteria"), settings.get("tenancy")
        if count is None or criteria.unknown:
            return  # pools that name it are then not checked
        self._reservation_ids[resource] = name
        group = settings.get("placement_group_arn")
        reservation = Reservation(
            id=name,
            instance_type=type_name(settings.get("instance_type")),
            place=self._zone_of(settings),
            total=count,
            available=count,
            platform=settings.get("instance_platform").text,
            tenancy=tenancy.text if tenancy else "default",
            targeted=is_block or criteria.text == "targeted",
            is_block=is_block,
            placement_group=(self.placement_group(group) or PlacementGroup()) if group else None,
            location=resource.location,
        )
        known.setdefault(name, reservation)

    def reservation_id(self, target: Setting) -> str | None:
        for kind in ("aws_ec2_capacity_reservation", "aws_ec2_capacity_block_reservation"):
            if (declared := self.find(kind, target)) in self._reservation_ids and declared:
                return self._reservation_ids[declared]
        return target.text if _RESERVATION_ID.fullmatch(target.text or "") else None

    def template(self, data: Setting) -> Template:
        """Read the settings of a launch template, or a node group that holds them itself."""
        placement, image = data.get("placement"), data.get("image_id", "ami_id", "ami")
        group_name, tenancy = placement.get("group_name", "group_id"), placement.get("tenancy")
        market = data.get("instance_market_options").get("market_type")
        wanted = data.get("capacity_reservation_specification", "capacity_reservation")
        policy, policy_known = self._policy(wanted)
        group = self.placement_group(group_name)
        unresolved = market.unreadable or tenancy.unreadable or (group_name and not group)
        launch = LaunchSpec(
            instance_type=None,
            image_id=image.text,
            tenancy=tenancy.text if tenancy else "default",
            market=market.text or "on-demand",
            placement_group=group,
            policy=policy,
            settings_known=policy_known and not unresolved,
        )
        template = Template(self.with_image(launch), data.get("instance_type"))
        template.own_image, template.user_data = bool(image), data.get("user_data").value
        template.mark("placement_group", group_name)
        template.mark("market", market)
        template.mark("reservation", wanted)
        return template

    def _policy(self, wanted: Setting) -> tuple[ReservationPolicy, bool]:
        preference = wanted.get("capacity_reservation_preference")
        target = wanted.get("capacity_reservation_target")
        by_id = target.get("capacity_reservation_id")
        by_group = target.get("capacity_reservation_resource_group_arn")
        reservation_id = self.reservation_id(by_id)
        policy = ReservationPolicy.of_template(preference.text, reservation_id, by_group.text)
        if (by_id and not reservation_id) or by_group.unreadable:
            # A target that is written out shows a reservation, even if not which one.
            return replace(policy, required=not (target.unknown or policy.opted_out)), False
        return policy, not preference.unreadable

    def with_image(self, launch: LaunchSpec) -> LaunchSpec:
        if image := self.snapshot.images.get(launch.image_id or ""):
            return replace(launch, architecture=image.architecture, platform=image.platform)
        return launch

    def named_template(self, specification: Setting) -> Template:
        """The template that a group names: one of these files', or else the account's."""
        if not specification:
            return Template()
        names = [
            specification.get("id", "launch_template_id"),
            specification.get("name", "launch_template_name"),
        ]
        for name in names:
            if declared := self.find("aws_launch_template", name):
                return self.template(
                    declared.settings.get("launch_template_data") or declared.settings
                )
        name = next((name for name in names if name.text), names[0] or names[1])
        if data := self._in_account(name.text, specification.get("version")):
            return self.template(data)
        unread = name.value if name.unknown else Unknown(f"the launch template {name.text}")
        return self.template(Setting(unread, specification.location))

    def _in_account(self, name: str | None, version: Setting) -> Setting:
        listed = self.snapshot.templates.values()
        versions = [v for versions in listed for v in versions if name in (v.id, v.name)]
        wanted = version.text if version else "$Default"
        if wanted == "$Latest":
            versions = versions[-1:]
        else:
            versions = [
                v
                for v in versions
                if wanted == str(v.version) or (wanted == "$Default" and v.is_default)
            ]
        if not versions:
            return Setting(None)
        data: dict[str, object] = {"UserData": Unknown("user data, which is never stored")}
        for path, value in versions[0].settings.items():
            *parents, key = path.split(".")
            block = data
            for parent in parents:
                child = block.setdefault(parent, {})
                block = child if isinstance(child, dict) else {}
            block[key] = value
        return Setting(data, version.location)

    def typed(self, pool: Pool, launch: LaunchSpec, instance_type: Setting) -> LaunchSpec:
        charge(_STEPS_PER_TYPE, characters=len(pool.name))
        if type_name(instance_type) is None:
            self.not_checked("type-not-offered", pool.name, "an instance type", instance_type)
        if instance_type.origin:
            pool.locations.setdefault("types", instance_type.origin)
        return replace(
            launch, instance_type=type_name(instance_type), location=instance_type.origin
        )

    def add(self, pool: Pool) -> None:
        charge(_STEPS_PER_POOL + len(pool.launches) * len(pool.places))
        zones = (_ZONE.fullmatch(place.zone or "") for place in pool.places)
        pool.region = self.region or next((zone[1] for zone in zones if zone), None)
        self.snapshot.pools.append(pool)


def platform_of(family: str | None) -> str | None:
    return family and ("Windows" if family == "Windows" else LINUX)
