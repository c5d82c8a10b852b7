"""EKS node groups and Auto Scaling groups, as Terraform and CloudFormation declare them."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from capacity.core.documents import Location
from capacity.core.pools import LaunchSpec, NodeSettings, Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.readers.budget import OverBudget, allowance
from capacity.readers.declared.launches import Stack, Template, platform_of
from capacity.readers.declared.nodes import ami_family, managed_labels, node_settings
from capacity.readers.declared.values import TOO_LARGE, Reference, Setting, Unknown

EKS_DEFAULT_TYPE = "t3.medium"
_CLUSTER_TAG = "kubernetes.io/cluster/"


def add_groups(stack: Stack) -> None:
    stack.add_reservations()
    for resource in stack.resources:
        if resource.kind not in ("aws_eks_node_group", "aws_autoscaling_group"):
            continue
        group = resource.settings
        if group.unknown:
            add_unresolved(stack, resource.address, group)
        elif resource.kind == "aws_eks_node_group":
            template = stack.named_template(group.get("launch_template"))
            stack.add(node_group(stack, resource.address, group, template))
        else:
            stack.add(scaling_group(stack, resource.address, group, _template_of(stack, group)))


def add_unresolved(stack: Stack, name: str, group: Setting) -> None:
    """A pool of which nothing is known still stops "no pool can hold this pod"."""
    stack.not_checked("type-not-offered", name, "the group", group)
    node = NodeSettings(labels_complete=False, kubelet_known=False)
    stack.add(Pool(name, PoolKind.EKS_NODE_GROUP, stack.tool, node=node, location=group.location))


@contextmanager
def within_budget(snapshot: Snapshot, tool: Tool, origin: str, characters: int) -> Iterator[None]:
    """Pools that were read before the budget ran out stay. The rest is one unresolved pool."""
    stack, rest = Stack(snapshot, tool, None), Setting(TOO_LARGE, Location(origin))
    try:
        with allowance(characters) as spent:
            yield
    except OverBudget:
        add_unresolved(stack, origin, rest)
    else:
        if spent.refused:
            stack.not_checked("input", origin, "a part of it", rest)


def node_group(stack: Stack, address: str, group: Setting, template: Template) -> Pool:
    cluster, name = _cluster_name(group.get("cluster_name")), group.get("node_group_name").text
    sizes, bought = group.get("scaling_config"), group.get("capacity_type")
    pool = Pool(
        name=f"{cluster}/{name or address}" if cluster else name or address,
        kind=PoolKind.EKS_NODE_GROUP,
        tool=stack.tool,
        cluster=cluster,
        requested=sizes.get("desired_size").number(),
        min_size=sizes.get("min_size").number(),
        max_size=sizes.get("max_size").number(),
        places=stack.places(group.get("subnet_ids", "subnets")),
        tags=group.get("tags").texts(),
        location=group.location,
    )
    _mark(pool, template, places=group.get("subnet_ids", "subnets"), size=sizes, market=bought)
    _mark(pool, template, desired=sizes.get("desired_size"))
    image = group.get("ami_type")
    custom = template.own_image or image.text == "CUSTOM"
    pool.node = node_settings(group, ami_family(image.text), template.user_data)
    pool.node.labels |= managed_labels(name, bought.text if bought else "ON_DEMAND")
    pool.node.labels_complete &= bool(name) and not bought.unknown
    pool.node.kubelet_known &= not custom

    launch = _with_eks_image(template.launch, image, custom)
    if bought.unreadable:
        launch = replace(launch, settings_known=False)
    elif bought.text == "SPOT":
        pool.on_demand_percent, pool.spot_strategy = 0, "price-capacity-optimized"
        launch = replace(launch, market="spot")
    else:
        pool.on_demand_strategy = "prioritized"
    types = group.get("instance_types") or template.instance_type
    pool.type_in_template = bool(template.instance_type) and not group.get("instance_types")
    listed = types.items() or [Setting(EKS_DEFAULT_TYPE, group.location)]
    pool.launches = [stack.typed(pool, launch, item) for item in listed]
    return pool


def _with_eks_image(launch: LaunchSpec, image: Setting, custom: bool) -> LaunchSpec:
    if image.unreadable or image.text == "CUSTOM" or (custom and not image):
        return launch
    if custom and launch.image_id:
        return launch
    name = image.text or "AL2023_x86_64_STANDARD"  # EKS's default, whatever the types
    architecture = "arm64" if "ARM_64" in name else "x86_64" if "x86_64" in name else None
    return replace(
        launch,
        architecture=None if custom else architecture,
        platform=platform_of(ami_family(name)),
    )


def _cluster_name(cluster: Setting) -> str | None:
    if isinstance(cluster.value, Reference) and cluster.value.resource:
        return cluster.value.resource.settings.get("name").text
    return cluster.text


def _template_of(stack: Stack, group: Setting) -> Template:
    mixed = group.get("mixed_instances_policy").get("launch_template")
    if named := mixed.get("launch_template_specification") or group.get("launch_template"):
        return stack.named_template(named)
    name = group.get("launch_configuration", "launch_configuration_name")
    declared = stack.find("aws_launch_configuration", name)
    if declared is None:
        return stack.template(Setting(Unknown("its launch configuration"), name.location))
    template, settings = stack.template(declared.settings), declared.settings
    price, tenancy = settings.get("spot_price"), settings.get("placement_tenancy")
    template.launch = replace(
        template.launch,
        market="spot" if price else "on-demand",
        configuration=declared.address,
        tenancy=tenancy.text if tenancy else "default",
        settings_known=not price.unknown,
    )
    return template


def scaling_group(stack: Stack, address: str, group: Setting, template: Template) -> Pool:
    subnets, zones = group.get("vpc_zone_identifier"), group.get("availability_zones")
    desired, least = group.get("desired_capacity"), group.get("min_size")
    unit = group.get("desired_capacity_type").text
    pool = Pool(
        name=group.get("name", "auto_scaling_group_name").text or address,
        kind=PoolKind.AUTO_SCALING_GROUP,
        tool=stack.tool,
        requested=desired.number(least.number()),
        unit=unit if unit in ("vcpu", "memory-mib") and unit else "instances",
        min_size=least.number(),
        max_size=group.get("max_size").number(),
        places=stack.places(subnets, zones),
        tags=_tags(group.get("tag", "tags")),
        sets_placement_group=bool(group.get("placement_group")),
        location=group.location,
    )
    _mark(
        pool,
        template,
        places=subnets or zones,
        size=desired or least,
        desired=desired,
        placement_group=group.get("placement_group"),
        reservation=group.get("capacity_reservation_specification"),
    )
    mixed = group.get("mixed_instances_policy")
    overrides = mixed.get("launch_template").get("override", "overrides").items()
    for override in overrides or [Setting(None, group.location)]:
        pool.launches.append(_overridden(stack, pool, group, template, override))
    if mixed:
        distribute(pool, mixed.get("instances_distribution"))
    if pool.unit == "instances" and any(launch.weight for launch in pool.launches):
        pool.unit = "units"
    spread = group.get("availability_zone_distribution").get("capacity_distribution_strategy")
    pool.zone_strategy = spread.text or pool.zone_strategy
    _join_cluster(pool, group.get("tag", "tags"))
    return pool


def _tags(tags: Setting) -> dict[str, str]:
    pairs = ((tag.get("key").text, tag.get("value").text) for tag in tags.items())
    return {key: value or "" for key, value in pairs if key}


def _join_cluster(pool: Pool, tags: Setting) -> None:
    """Its user data decides labels and reservations, so only the types are of use for fit."""
    keys = [tag.get("key").value for tag in tags.items()]
    sketches = [key.sketch if isinstance(key, Unknown) else str(key) for key in keys]
    if any(key.startswith((_CLUSTER_TAG, "k8s.io/cluster-autoscaler")) for key in sketches):
        pool.node = NodeSettings(labels_complete=False, kubelet_known=False)
        owners = (key for key in pool.tags if key.startswith(_CLUSTER_TAG))
        pool.cluster = next((key.removeprefix(_CLUSTER_TAG) for key in owners), None)


def _overridden(
    stack: Stack, pool: Pool, group: Setting, template: Template, override: Setting
) -> LaunchSpec:
    if own := override.get("launch_template_specification"):
        template = template if override.unknown else stack.named_template(own)
    launch = _under_group(stack, template.launch, group)
    weight = override.get("weighted_capacity")
    if weight.unreadable:
        pool.unit = "units"
    listed = override.get("instance_type") or template.instance_type
    if not listed or (not override.unknown and override.get("instance_requirements")):
        listed = Setting(Unknown("the instance requirements"), override.location)
    return stack.typed(pool, replace(launch, weight=weight.number()), listed)


def _under_group(stack: Stack, launch: LaunchSpec, group: Setting) -> LaunchSpec:
    wanted, name = group.get("capacity_reservation_specification"), group.get("placement_group")
    preference = wanted.get("capacity_reservation_preference")
    target = wanted.get("capacity_reservation_target")
    ids = [stack.reservation_id(item) for item in target.get("capacity_reservation_ids").items()]
    arns = [item.text for item in target.get("capacity_reservation_resource_group_arns").items()]
    own_group = stack.placement_group(name)
    unresolved = preference.unreadable or None in (*ids, *arns) or (name and not own_group)
    return replace(
        launch,
        policy=launch.policy.under_group(
            preference.text, tuple(filter(None, ids)), tuple(filter(None, arns))
        ),
        placement_group=own_group if name else launch.placement_group,
        settings_known=launch.settings_known and not unresolved,
    )


def distribute(pool: Pool, distribution: Setting) -> None:
    """Apply an Auto Scaling group's instances distribution, with AWS's defaults."""
    on_demand = distribution.get("on_demand_allocation_strategy")
    spot = distribution.get("spot_allocation_strategy")
    base = distribution.get("on_demand_base_capacity").number(0)
    percent = distribution.get("on_demand_percentage_above_base_capacity").number(100)
    if location := (on_demand or spot).location:
        pool.locations["strategy"] = location
    if base is None or percent is None:
        pool.launches = [replace(launch, settings_known=False) for launch in pool.launches]
        return
    pool.on_demand_base, pool.on_demand_percent = base, percent
    pool.on_demand_strategy = on_demand.text if on_demand else "prioritized"
    pool.spot_strategy = spot.text if spot else "lowest-price"


def _mark(pool: Pool, template: Template, **settings: Setting) -> None:
    pool.locations |= template.locations
    pool.locations |= {k: s.location for k, s in settings.items() if s and s.location}
