"""Changes to a compute resource and its queue, in the cluster's config file."""

from __future__ import annotations

from capacity.launchers.config_text import Settings, nested
from capacity.launchers.wording import Edit, Wording, yaml_snippet

_CAPACITY_TYPES = {"on-demand": "ONDEMAND", "capacity-block": "CAPACITY_BLOCK"}
_SETTINGS = (
    *("instance_types", "prioritized", "subnets", "placement_group", "reservation_id"),
    *("market", "max_size", "spot_price_cap"),
)


def word(edit: Edit) -> Wording:
    pool, change = edit.pool, edit.change
    replaces = pool.has_nodes and change.alters_launches and change.split_off is None
    if not edit.only(*_SETTINGS) or change.market not in (None, *_CAPACITY_TYPES):
        return Wording(replaces_nodes=replaces)
    *_, queue_name, name = ["", *pool.name.split("/")]
    queue, (resource, comments) = _queue(edit), _compute_resource(edit)
    entry = {"Name": queue_name, **nested(queue)}
    if resource:
        entry["ComputeResources"] = [{"Name": name, **nested(resource)}]
    costs = []
    if queue:
        costs.append(f"Every compute resource of queue {queue_name} gets the queue's settings.")
    if replaces:
        costs.append("The update needs a stopped compute fleet, or a QueueUpdateStrategy.")
    return Wording(
        yaml_snippet({"SlurmQueues": [entry]}, "Under Scheduling:", *comments),
        "yaml",
        note="MaxCount may not exceed the reservation's size." if change.reservation_id else "",
        replaces_nodes=replaces,
        consequences=tuple(costs),
    )


def _queue(edit: Edit) -> Settings:
    change, settings = edit.change, Settings()
    if change.market:
        settings["CapacityType"] = _CAPACITY_TYPES[change.market]
    if change.prioritized and edit.pool.on_demand_strategy != "prioritized":
        settings["AllocationStrategy"] = "prioritized"
    if change.subnets is not None:
        settings["Networking.SubnetIds"] = [*change.subnets]
    return settings


def _compute_resource(edit: Edit) -> tuple[Settings, list[str]]:
    change, settings, comments = edit.change, Settings(), []
    spreads = len(change.subnets or ()) > max(1, len(edit.pool.places))
    if change.reservation_id:  # ParallelCluster takes a reservation's id only beside InstanceType
        settings["InstanceType"] = edit.launch.instance_type
        settings["CapacityReservationTarget.CapacityReservationId"] = change.reservation_id
        comments.append("InstanceType replaces Instances.")
    elif types := change.instance_types or (spreads and edit.pool.instance_types):
        settings["Instances"] = [{"InstanceType": name} for name in types]
        comments.append("Instances replaces InstanceType.")
    if spreads:
        comments.append(
            "With several subnets, no compute resource of the queue may use InstanceType."
        )
    if change.placement_group is not None:
        named = {"Enabled": True, "Name": change.placement_group}
        settings["Networking.PlacementGroup"] = (
            named if change.placement_group else {"Enabled": False}
        )
    if change.max_size is not None:
        settings["MaxCount"] = change.max_size
    if change.market == "capacity-block":
        comments.append("For a Capacity Block, MinCount and MaxCount must be equal, and above 0.")
    if change.reservation_id == "":
        comments.append("Remove CapacityReservationTarget.")
    if change.spot_price_cap is not None:
        comments.append("Remove SpotPrice.")
    return settings, comments
