"""What a launch call asked for, once its launch template is merged in."""

from __future__ import annotations

from dataclasses import replace

from capacity.analysis.failed_launches import SAME_ROUND_OF_ZONES
from capacity.core.attempts import LaunchAttempt
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import SubnetOrZone
from capacity.readers.aws import AwsAccount
from capacity.readers.aws.cloudtrail.calls import LaunchCall, Override, TemplateReference
from capacity.readers.aws.launch_specs import UNKNOWN_LAUNCH
from capacity.readers.aws.resources import find_placement_group

TEMPLATE_TAG = "aws:ec2launchtemplate:id"


class CallSettings:
    def __init__(self, account: AwsAccount) -> None:
        self._snapshot, self._specs = account.snapshot, account.launch_specs
        # Where the subnets were not read, an instance shows the zone of its own.
        self._places = {i.place.subnet_id: i.place for i in self._snapshot.instances.values()}

    def first_type(self, call: LaunchCall) -> str | None:
        types = (self._merged(override).instance_type for override in self._overrides(call))
        return next(filter(None, types), None)

    def has_accelerators(self, call: LaunchCall) -> bool:
        """A type that the catalogue does not know may have them."""
        info = self._snapshot.type_info(self.first_type(call) or "")
        return info is None or bool(info.gpus or info.neuron_devices)

    def template_tags(self, call: LaunchCall) -> dict[str, str] | None:
        """None if it names a template that was not read."""
        override = next(iter(self._overrides(call)), Override())
        if override.template is None:
            return {}
        template = self._template(override.template).template
        return self._specs.instance_tags[template.id, template.version] if template else None

    def market(self, call: LaunchCall) -> str | None:
        launch = self._launch(call, next(iter(self._overrides(call)), Override()), None)
        if launch.market == "spot":
            return "spot"
        return "on-demand" if launch.settings_known else None

    def of_instance(self, instance_id: str) -> Override:
        instance = self._snapshot.instances.get(instance_id)
        if instance is None:
            return Override()
        group = instance.placement_group
        return Override(
            instance_type=instance.instance_type,
            subnet_id=instance.place.subnet_id,
            zone=instance.place.zone,
            image_id=instance.image_id,
            placement_group=group.name if group else None,
            placement_group_id=group.id if group else None,
            tenancy=instance.tenancy,
            policy=instance.policy,
        )

    def located(self, attempt: LaunchAttempt, override: Override) -> LaunchAttempt:
        place, instance_type = self._place(override), self._merged(override).instance_type
        return replace(
            attempt, instance_type=instance_type, zone=place.zone, subnet_id=place.subnet_id
        )

    def describe(self, pool: Pool, calls: list[LaunchCall]) -> None:
        """By the last of `calls`, in the subnets of all that came just before it."""
        last = calls[-1]
        launches = (self._launch(last, override, pool) for override in self._overrides(last))
        pool.launches = list({(x.instance_type, x.market): x for x in launches}.values())
        recent = (call for call in calls if last.at - call.at <= SAME_ROUND_OF_ZONES)
        places = (self._place(override) for call in recent for override in self._overrides(call))
        pool.places = [place for place in dict.fromkeys(places) if place != SubnetOrZone()]
        pool.tags = pool.tags or (self.template_tags(last) or {}) | (last.tags or {})
        if last.market == "spot":
            pool.on_demand_percent, pool.spot_strategy = 0, last.allocation_strategy
        elif len(pool.launches) > 1:
            pool.on_demand_strategy = last.allocation_strategy

    def _overrides(self, call: LaunchCall) -> list[Override]:
        """Where the request was left out, the response still shows those that were tried."""
        if call.restarts:
            return [self.of_instance(instance_id) for instance_id in call.restarts]
        return call.overrides or call.tried

    def _template(self, reference: TemplateReference) -> LaunchSpec:
        key = reference.id or reference.name
        return self._specs.of_template({"LaunchTemplateId": key, "Version": reference.version})

    def _merged(self, override: Override, base: LaunchSpec | None = None) -> LaunchSpec:
        base = base or (
            self._template(override.template) if override.template else LaunchSpec(None)
        )
        group = find_placement_group(
            self._snapshot, override.placement_group, override.placement_group_id
        )
        return replace(
            base,
            instance_type=override.instance_type or base.instance_type,
            image_id=override.image_id or base.image_id,
            tenancy=override.tenancy or base.tenancy,
            placement_group=group or base.placement_group,
            policy=override.policy or base.policy,
        )

    def _launch(self, call: LaunchCall, override: Override, pool: Pool | None) -> LaunchSpec:
        launch = self._merged(override)
        if call.tags is None and override.template is None:
            launch = self._merged(override, UNKNOWN_LAUNCH)
        elif pool and not launch.settings_known:
            launch = self._merged(override, _as_its_instances(call, override, pool))
        if call.market not in (None, "on-demand"):
            launch = replace(launch, market=str(call.market))
        return self._specs.with_image(launch, pool.instances) if pool else launch

    def _place(self, override: Override) -> SubnetOrZone:
        template = override.template and self._template(override.template).template
        settings = template.settings if template else {}
        subnet_id = override.subnet_id or settings.get("NetworkInterfaces[0].SubnetId")
        if subnet := self._snapshot.subnets.get(subnet_id or ""):
            return subnet.place
        if subnet_id and subnet_id in self._places:
            return self._places[subnet_id]
        zone = override.zone or settings.get("Placement.AvailabilityZone")
        return SubnetOrZone(subnet_id, zone, self._snapshot.zone_ids.get(zone or ""))


def _as_its_instances(call: LaunchCall, override: Override, pool: Pool) -> LaunchSpec:
    """Karpenter deletes its templates within minutes. An instance made from one still shows it."""
    tried = (override, *(error.override for error in call.errors))
    ids = {x.template.id for x in tried if x.template and x.template.id}
    made = (instance for instance in pool.instances if instance.tags.get(TEMPLATE_TAG) in ids)
    return next(map(LaunchSpec.of_instance, made), UNKNOWN_LAUNCH)
