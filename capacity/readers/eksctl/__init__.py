"""Reads the node groups of an eksctl ClusterConfig."""

from __future__ import annotations

from dataclasses import replace

from capacity.core.documents import Document
from capacity.core.pools import LaunchSpec, NodeSettings, Pool, PoolKind, Tool
from capacity.core.resources import PlacementGroup, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.readers.budget import shared_reserve
from capacity.readers.declared.groups import add_unresolved, distribute, within_budget
from capacity.readers.declared.launches import Stack, Template, platform_of, region_name, type_name
from capacity.readers.declared.nodes import ami_family, managed_labels, node_settings
from capacity.readers.declared.values import Setting, Unknown, first_unknown, length_of, located
from capacity.readers.eksctl.keys import drop_unread_keys

DEFAULT_TYPE, DEFAULT_SIZE = "m5.large", 2


def recognises(document: Document) -> bool:
    data = document.data
    return (
        isinstance(data, dict)
        and data.get("kind") == "ClusterConfig"
        and str(data.get("apiVersion", "eksctl.io/")).startswith("eksctl.io/")
    )


@shared_reserve()
def read(documents: list[Document], snapshot: Snapshot) -> None:
    for document in documents:
        with within_budget(snapshot, Tool.EKSCTL, document.origin, length_of(document)):
            _add_cluster(document, snapshot)


def _add_cluster(document: Document, snapshot: Snapshot) -> None:
    config = Setting(located(document, document.data), document.locate())
    drop_unread_keys(config, snapshot)
    stack = Stack(snapshot, Tool.EKSCTL, region_name(config.get("metadata").get("region")))
    for section in ("nodeGroups", "managedNodeGroups"):
        for number, group in enumerate(config.get(section).items()):
            group = Setting(group.value, document.locate(section, number))
            _add_group(stack, config, group, section, number)


def _add_group(stack: Stack, config: Setting, group: Setting, section: str, number: int) -> None:
    managed = section == "managedNodeGroups"
    cluster = config.get("metadata").get("name").text
    name = f"{cluster or 'cluster'}/{group.get('name').text or f'{section}[{number}]'}"
    if not isinstance(group.value, dict):
        add_unresolved(stack, name, group)
        return
    pool = Pool(
        name=name,
        kind=PoolKind.EKS_NODE_GROUP if managed else PoolKind.AUTO_SCALING_GROUP,
        tool=Tool.EKSCTL,
        cluster=cluster,
        tags=group.get("tags").texts(),
        location=group.location,
    )
    template = _template(stack, group, managed)
    pool.locations |= template.locations
    pool.node = _node(group, template, cluster, managed)
    types = _types(group, template)
    launch = _launch(stack, pool, group, template, types)
    pool.launches = [stack.typed(pool, launch, listed) for listed in types]
    pool.places = _places(stack, config, group, pool)
    _size(pool, group)
    if distribution := group.get("instancesDistribution"):
        distribute(pool, distribution)
    elif group.get("spot").flag:
        pool.on_demand_percent, pool.spot_strategy = 0, "price-capacity-optimized"
    elif managed and not group.get("spot").unknown:
        pool.on_demand_strategy = "prioritized"
    stack.add(pool)


def _template(stack: Stack, group: Setting, managed: bool) -> Template:
    if own := group.get("launchTemplate"):
        return stack.named_template(own)
    template = stack.template(group)
    template.own_image = (group.get("ami").text or "").startswith("ami-") or group.get(
        "ami"
    ).unknown
    efa = group.get("efaEnabled")
    if group.get("placement") or not efa:
        return template
    if efa.unknown:
        template.launch = replace(template.launch, settings_known=False)
    elif efa.flag:
        spared = managed and "capacityReservation" in group.value
        added = PlacementGroup(
            name="NodeGroupPlacementGroup",
            strategy="cluster",
            added_by="eksctl adds a cluster placement group for efaEnabled",
            unless="eksctl 0.205.0 and later add none to a managed node group that has a "
            "capacityReservation"
            if spared
            else "",
        )
        template.launch = replace(template.launch, placement_group=added)
        template.mark("placement_group", efa)
    return template


def _types(group: Setting, template: Template) -> list[Setting]:
    listed = group.get("instanceTypes") or group.get("instancesDistribution").get("instanceTypes")
    if listed := listed or group.get("instanceType") or template.instance_type:
        return listed.items() or [listed]
    if selector := group.get("instanceSelector"):
        return [Setting(Unknown("what instanceSelector picks"), selector.location)]
    return [Setting(DEFAULT_TYPE, group.location)]


def _launch(
    stack: Stack, pool: Pool, group: Setting, template: Template, types: list[Setting]
) -> LaunchSpec:
    launch = template.launch
    if group.get("spot").unknown:
        launch = replace(launch, settings_known=False)
    elif group.get("spot").flag:
        launch = replace(launch, market="spot")
    if template.own_image or pool.node is None:
        return launch
    # eksctl picks one image to suit the types, so they have to agree with each other.
    first = stack.snapshot.type_info(type_name(types[0]))
    suits = first.architectures if first else ()
    return replace(
        launch,
        image_id=None,
        platform=platform_of(pool.node.ami_family),
        architecture=next((name for name in ("x86_64", "arm64") if name in suits), None),
    )


def _size(pool: Pool, group: Setting) -> None:
    desired, least, most = (group.get(key) for key in ("desiredCapacity", "minSize", "maxSize"))
    pool.min_size = least.number(desired.number(DEFAULT_SIZE))
    pool.requested = desired.number(pool.min_size)
    pool.max_size = most.number(pool.requested)
    if not most and pool.max_size == 0:
        pool.max_size = 1
    if location := (desired or most or least).location:
        pool.locations["size"] = location
    if desired and desired.location:
        pool.locations["desired"] = desired.location


def _places(stack: Stack, config: Setting, group: Setting, pool: Pool) -> list[SubnetOrZone]:
    subnets, zones = group.get("subnets"), group.get("availabilityZones", "localZones")
    if location := (subnets or zones).location:
        pool.locations["places"] = location
    network = config.get("vpc").get("subnets")
    side = "private" if group.get("privateNetworking").flag else "public"
    own = _cluster_subnets(stack, network.get(side))
    if subnets:
        every = _cluster_subnets(stack, network.get("public"))
        every |= _cluster_subnets(stack, network.get("private"))
        every |= {place.subnet_id: place for place in every.values() if place.subnet_id}
        places = [every.get(item.text or "") or stack.subnet(item) for item in subnets.items()]
        return places if any(place != SubnetOrZone() for place in places) else []
    if zones:
        by_zone = {place.zone: place for place in own.values() if place.zone}
        return [by_zone.get(place.zone or "", place) for place in stack.places(subnets, zones)]
    if group.get("efaEnabled").flag or group.get("outpostARN"):
        return []  # eksctl chooses
    # It takes the cluster's zones, but for those that lack one of the types.
    places = list(own.values()) or stack.places(subnets, config.get("availabilityZones"))
    offered = [stack.snapshot.offerings.get(name) for name in pool.instance_types]
    return [p for p in places if all(where is None or p.zone in where for where in offered)]


def _cluster_subnets(stack: Stack, subnets: Setting) -> dict[str, SubnetOrZone]:
    """eksctl keys a subnet by its zone, or by a name with the zone beside it."""
    places = {}
    for key, subnet in subnets.entries().items():
        place = stack.subnet(subnet.get("id"))
        if place.zone is None:
            place = replace(stack.zone(subnet.get("az") or Setting(key)), subnet_id=place.subnet_id)
        places[key] = place
    return places


def _node(group: Setting, template: Template, cluster: str | None, managed: bool) -> NodeSettings:
    family, name = group.get("amiFamily"), group.get("name").text
    default = None if template.own_image else "AL2023"
    scripts = [
        template.user_data,
        group.get("overrideBootstrapCommand").value,
        group.get("preBootstrapCommands").value,
        list(group.get("bottlerocket").get("settings").get("kubernetes").entries()),
    ]
    node = node_settings(group, ami_family(family.text) if family else default, scripts)
    own = {"alpha.eksctl.io/cluster-name": cluster, "alpha.eksctl.io/nodegroup-name": name}
    node.labels |= {key: value for key, value in own.items() if value}
    node.labels_complete &= all(own.values()) and not group.get("spot").unknown
    if managed:
        block = template.launch.market == "capacity-block"
        bought = "SPOT" if group.get("spot").flag else "CAPACITY_BLOCK" if block else "ON_DEMAND"
        node.labels |= managed_labels(name, None if group.get("spot").unknown else bought)
    kubelet = group.get("kubeletExtraConfig")
    pods = group.get("maxPodsPerNode") or kubelet.get("maxPods")
    node.max_pods = pods.number() or None
    node.kube_reserved = kubelet.get("kubeReserved").texts()
    node.system_reserved = kubelet.get("systemReserved").texts()
    node.eviction_hard = kubelet.get("evictionHard").texts()
    node.kubelet_known &= not (template.own_image or first_unknown([kubelet.value, pods.value]))
    return node
