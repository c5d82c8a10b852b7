"""Images and instances name a platform one way, and reservations another."""

from __future__ import annotations

from capacity.core.resources import LINUX

_RESERVATION_NAMES = {
    "Red Hat BYOL Linux": LINUX,
    "Red Hat Enterprise Linux with HA": "RHEL with HA",
    "Red Hat Enterprise Linux with SQL Server Standard": "RHEL with SQL Server Standard",
    "Red Hat Enterprise Linux with SQL Server Enterprise": "RHEL with SQL Server Enterprise",
    "Red Hat Enterprise Linux with SQL Server Web": "RHEL with SQL Server Web",
    "Red Hat Enterprise Linux with SQL Server Standard and HA": (
        "RHEL with HA and SQL Server Standard"
    ),
    "Red Hat Enterprise Linux with SQL Server Enterprise and HA": (
        "RHEL with HA and SQL Server Enterprise"
    ),
    "SQL Server Standard": "Linux with SQL Server Standard",
    "SQL Server Enterprise": "Linux with SQL Server Enterprise",
    "SQL Server Web": "Linux with SQL Server Web",
    "Ubuntu Pro Linux": "Ubuntu Pro",
}

# The price list's operatingSystem. Its preInstalledSw adds the SQL Server edition.
_PRICED_SYSTEMS = {
    "Linux": LINUX,
    "RHEL": "Red Hat Enterprise Linux",
    "Red Hat Enterprise Linux with HA": "RHEL with HA",
    "SUSE": "SUSE Linux",
    "Ubuntu Pro": "Ubuntu Pro",
    "Windows": "Windows",
}
_PRICED_EDITIONS = {"SQL Std": "Standard", "SQL Ent": "Enterprise", "SQL Web": "Web"}


def reservation_platform(platform_details: str | None) -> str | None:
    """An image's PlatformDetails as a reservation would spell it."""
    if not platform_details:
        return None
    return _RESERVATION_NAMES.get(platform_details, platform_details)


def priced_platform(operating_system: str, software: str = "NA") -> str | None:
    """The platform that a row of the price list is for."""
    if software == "NA":
        return _PRICED_SYSTEMS.get(operating_system)
    if software in _PRICED_EDITIONS and operating_system in ("Linux", "RHEL", "Windows"):
        return f"{operating_system} with SQL Server {_PRICED_EDITIONS[software]}"
    return None
