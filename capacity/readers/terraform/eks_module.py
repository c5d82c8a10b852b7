"""The node groups that terraform-aws-modules/eks makes from its inputs, versions 19 to 21."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from capacity.core.pools import Pool, Tool
from capacity.core.resources import PlacementGroup, SubnetOrZone
from capacity.readers.declared import groups
from capacity.readers.declared.launches import Stack, Template, platform_of
from capacity.readers.declared.nodes import ami_family
from capacity.readers.declared.values import Block, Setting, Unknown
from capacity.readers.terraform.eks_module_keys import KeyCheck, Version
from capacity.readers.terraform.modules import Instance, source_of

_SOURCE = re.compile(
    r"terraform-aws-modules/(?:eks/aws|terraform-aws-eks)(?:\.git)?"
    r"(?://modules/(eks|self)-managed-node-group)?/?(?:\?ref=(.*))?$"
)
_SCRIPTS = (
    "bootstrap_extra_args",
    "pre_bootstrap_user_data",
    "post_bootstrap_user_data",
    "cloudinit_pre_nodeadm",
    "cloudinit_post_nodeadm",
)


def is_eks_module(call: Instance) -> bool:
    """Before version 18, the module had other inputs altogether."""
    return bool(_SOURCE.search(source_of(call.body))) and (_version(call).major or 18) >= 18


def _version(call: Instance) -> Version:
    found = _SOURCE.search(source_of(call.body))
    return Version.of((found and found[2]) or Setting(call.argument("version")).text or "")


def add_module(stack: Stack, module: Instance, own_keys: frozenset[str]) -> None:
    found, address = _SOURCE.search(source_of(module.body)), module.address
    inputs, version = module.resource.settings, _version(module)
    if found is None or inputs.get("create").text == "false":
        return
    if inputs.unknown or inputs.get("create").unknown:
        groups.add_unresolved(stack, address, inputs.get("create"))
        return
    if found[1]:
        call = _Call(stack, inputs.get("cluster_name"), version.major)
        call.add(address, inputs, managed=found[1] == "eks")
        return
    call = _Call(stack, inputs.get("cluster_name", "name"), version.major)
    for kind in ("eks", "self"):
        keys = KeyCheck(stack.snapshot, version, kind, own_keys)
        listed, name = inputs.get(f"{kind}_managed_node_groups"), f"{kind}_managed_node_group"
        defaults = inputs.get(f"{name}_defaults")
        if listed.entries():
            defaults = keys.kept(f"{address}.{name}_defaults", defaults, is_defaults=True)
        elif listed.unknown:
            groups.add_unresolved(stack, f"{address}.{name}s", listed)
        for key, own in listed.entries().items():
            if own.get("create").text != "false":
                inherited = _block(name=Setting(key), subnet_ids=inputs.get("subnet_ids"))
                kept = keys.kept(call.name_of(key, own), own)
                call.add(key, _layered(inherited, defaults, kept), managed=kind == "eks")


def _block(**settings: Setting) -> Block:
    block = Block({key: setting.value for key, setting in settings.items() if setting})
    block.locations = {key: s.location for key, s in settings.items() if s and s.location}
    return block


def _layered(base: Block, *layers: Setting) -> Setting:
    location = layers[-1].location
    if unknown := next((layer for layer in layers if layer.unknown), None):
        return Setting(unknown.value, location)
    return Setting(Block.merged(base, *(_block(**layer.entries()) for layer in layers)), location)


@dataclass(frozen=True)
class _Call:
    stack: Stack
    cluster: Setting
    major: int | None

    def name_of(self, key: str, group: Setting) -> str:
        return f"{self.cluster.text or 'cluster'}/{group.get('name').text or key}"

    def add(self, key: str, group: Setting, managed: bool) -> None:
        name = self.name_of(key, group)
        if group.get("create").text == "false":
            return
        if group.unknown or group.get("create").unknown:
            groups.add_unresolved(self.stack, name, group.get("create"))
            return
        if not managed and group.get("create_autoscaling_group").text == "false":
            return
        template = self._template(name, group, managed)
        pool = (self._managed if managed else self._self_managed)(name, group, template)
        pool.name, pool.tool, pool.cluster = name, Tool.TERRAFORM_EKS_MODULE, self.cluster.text
        if not group.get("desired_size"):
            pool.locations.pop("desired", None)
        made = template.launch.placement_group
        if made and made.added_by and (self.major or 20) == 20:
            # Version 20 keeps only the subnets in zones that suit the group.
            zone = self.stack.zone(group.get("placement_group_az"))
            pool.places = (
                [zone] if zone != SubnetOrZone() else pool.places * (len(pool.places) == 1)
            )
        self.stack.add(pool)

    def _template(self, name: str, group: Setting, managed: bool) -> Template:
        custom, create = (
            group.get("use_custom_launch_template"),
            group.get("create_launch_template"),
        )
        if custom.unknown or create.unknown:
            return self.stack.template(Setting(Unknown("which launch template it uses")))
        if managed and custom.text == "false":
            return Template()
        if create.text == "false":
            named = _block(
                id=group.get("launch_template_id"), version=group.get("launch_template_version")
            )
            return self.stack.named_template(Setting(named, group.location))
        template = self.stack.template(group)
        template.user_data = [group.get(key).value for key in _SCRIPTS]
        if group.get("user_data_template_path"):
            template.user_data = Unknown("its user data template")
        for switch in ("enable_efa_support", "create_placement_group"):
            if self.major is not None and self.major < 20:
                break
            if group.get(switch).unknown:
                template.launch = replace(template.launch, settings_known=False)
            elif group.get(switch).flag:
                strategy = group.get("placement_group_strategy")
                made = PlacementGroup(
                    name=name.replace("/", "-"),
                    strategy=strategy.text if strategy else "cluster",
                    added_by=f"the Terraform EKS module adds a placement group for {switch}",
                )
                template.launch = replace(template.launch, placement_group=made)
                template.mark("placement_group", group.get(switch))
                break
        return template

    def _sizes(self, group: Setting, least: int) -> dict[str, Setting]:
        defaults = {"min_size": least, "max_size": 3, "desired_size": 1}
        return {key: group.get(key) or Setting(size) for key, size in defaults.items()}

    def _managed(self, name: str, group: Setting, template: Template) -> Pool:
        template.instance_type = Setting(None)
        sizes = Setting(_block(**self._sizes(group, 1)), group.get("desired_size").location)
        added = _block(node_group_name=group.get("name"), scaling_config=sizes)
        return groups.node_group(self.stack, name, _layered(added, group), template)

    def _self_managed(self, name: str, group: Setting, template: Template) -> Pool:
        template.instance_type = group.get("instance_type") or Setting("m6i.large", group.location)
        if not template.own_image:
            image = group.get("ami_type").text
            template.launch = replace(template.launch, platform=platform_of(ami_family(image)))
        sizes = self._sizes(group, 1 if (self.major or 21) > 20 else 0)
        mixed, used = group.get("mixed_instances_policy"), group.get("use_mixed_instances_policy")
        policy = _block(
            instances_distribution=mixed.get("instances_distribution"),
            launch_template=mixed.get("launch_template") or mixed,  # no such level before 21
        )
        settings = _block(
            min_size=sizes["min_size"],
            max_size=sizes["max_size"],
            desired_capacity=sizes["desired_size"],
            desired_capacity_type=group.get("desired_size_type"),
            vpc_zone_identifier=group.get("subnet_ids"),
            placement_group=group.get("placement_group"),
            mixed_instances_policy=Setting(policy)
            if used.flag
            else used
            if used.unknown
            else _NONE,
            tag=Setting([{"key": "kubernetes.io/cluster/"}]),
        )
        pool = groups.scaling_group(self.stack, name, Setting(settings, group.location), template)
        pool.tags = group.get("tags").texts()
        return pool


_NONE = Setting(None)
