"""The part of a change that goes into a launch template, and who else uses that template."""

from __future__ import annotations

from collections import defaultdict
from shlex import join

from capacity.analysis.aws_cli import aws
from capacity.core.pools import LaunchSpec, Pool, Tool
from capacity.core.snapshot import Snapshot
from capacity.launchers import config_text
from capacity.launchers.config_text import Settings
from capacity.launchers.wording import Edit

SPOT_PRICE = "InstanceMarketOptions.SpotOptions.MaxPrice"
TARGET_BY_ID = (
    "Launches that target a reservation by id fail once that reservation is full or has ended."
)


def template_settings(edit: Edit) -> Settings:
    change, settings = edit.change, Settings()
    if change.placement_group is not None:
        settings["Placement.GroupName"] = change.placement_group or None
        if has_setting(edit.launch, "Placement.GroupId"):
            settings["Placement.GroupId"] = None
    if change.reservation_id:
        target = {"CapacityReservationTarget": {"CapacityReservationId": declared_id(edit)}}
        settings["CapacityReservationSpecification"] = target
    elif change.reservation_id is not None:
        settings["CapacityReservationSpecification"] = {"CapacityReservationPreference": "open"}
    if change.market:
        special = change.market != "on-demand"
        settings["InstanceMarketOptions"] = {"MarketType": change.market} if special else None
    if change.spot_price_cap is not None:
        settings[SPOT_PRICE] = None
    return settings


def declared_id(edit: Edit) -> object:
    """The reservation's id, or a reference where the same template declares the reservation."""
    reservation = edit.snapshot.reservations.get(edit.change.reservation_id or "")
    if reservation and reservation.location and edit.tool is Tool.CLOUDFORMATION:
        return {"Ref": reservation.id}
    return edit.change.reservation_id


def has_setting(launch: LaunchSpec, path: str) -> bool:
    return launch.template is not None and path in launch.template.settings


def new_version(
    snapshot: Snapshot, template_id: str, version: str, settings: Settings
) -> list[str]:
    """Commands that copy a version whole, with these settings, and leave its number in $version."""
    which = ("--launch-template-id", template_id)
    read = aws(
        snapshot,
        *("ec2", "describe-launch-template-versions", *which, "--versions", version),
        *("--query", "LaunchTemplateVersions[0].LaunchTemplateData", "--output", "json"),
    )
    create = aws(
        snapshot,
        *("ec2", "create-launch-template-version", *which),
        *("--query", "LaunchTemplateVersion.VersionNumber", "--output", "text"),
    )
    return [
        f"data=$({read} | {join(['jq', config_text.jq_program(settings)])})",
        f'version=$({create} --launch-template-data "$data")',
    ]


def in_terraform(settings: Settings) -> str:
    kept = {
        path: value for path, value in settings.items() if path != "InstanceMarketOptions" or value
    }
    removed = ["Remove the instance_market_options block."] * (kept != settings)
    return config_text.terraform("aws_launch_template", kept, *removed, *_in_place_of(settings))


def in_cloudformation(settings: Settings) -> str:
    data = {f"LaunchTemplateData.{path}": value for path, value in settings.items()}
    return config_text.cloudformation("AWS::EC2::LaunchTemplate", data, *_in_place_of(settings))


def _in_place_of(settings: Settings) -> list[str]:
    replaces = "CapacityReservationSpecification" in settings
    return ["This replaces any reservation preference or target."] * replaces


def other_users(
    snapshot: Snapshot, pool: Pool, template_id: str | None
) -> list[tuple[str, str | None]]:
    """The other pools on a template, each with the version that it follows, if it follows one."""
    users = snapshot.derived(_users).get(template_id, {})
    return [(name, follows) for name, follows in users.items() if name != pool.name]


def _users(snapshot: Snapshot) -> dict[str | None, dict[str, str | None]]:
    users: dict[str | None, dict[str, str | None]] = defaultdict(dict)
    for pool in snapshot.pools:
        if pool.source_template:
            users[pool.source_template][pool.name] = None
        for launch in pool.launches:
            if pool.live and launch.template:
                users[launch.template.id][pool.name] = launch.follows
    return users
