"""Changes to a node type, in the config file of Ray's cluster launcher."""

from __future__ import annotations

from capacity.launchers.config_text import nested
from capacity.launchers.launch_templates import TARGET_BY_ID, template_settings
from capacity.launchers.wording import Edit, Wording, yaml_snippet

_SETTINGS = ("instance_types", "subnets", "placement_group", "reservation_id", "market")


def word(edit: Edit) -> Wording:
    """A node type's node_config holds the arguments of RunInstances, and takes one type."""
    pool, change = edit.pool, edit.change
    replaces = pool.has_nodes and change.alters_launches and change.split_off is None
    if len(change.instance_types or ()) > 1:
        return Wording(note="A Ray node type has one instance type: add a node type for each.")
    if not edit.only(*_SETTINGS, "spot_price_cap"):
        return Wording(replaces_nodes=replaces)
    settings = template_settings(edit)
    if change.instance_types:
        settings["InstanceType"] = change.instance_types[0]
    if change.subnets is not None:
        settings["SubnetIds"] = [*change.subnets]
    kept = nested({path: value for path, value in settings.items() if value is not None})
    removed = [f"Remove {path} from node_config." for path, v in settings.items() if v is None]
    heading = f"In the node type {pool.name.rpartition('/')[2]}, under available_node_types:"
    return Wording(
        yaml_snippet(kept and {"node_config": kept}, heading, *removed),
        "yaml",
        note=TARGET_BY_ID if change.reservation_id else "",
        replaces_nodes=replaces,
    )
