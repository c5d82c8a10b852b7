"""What a pool's latest launches failed on, and which launches would still fail on that."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from capacity.analysis.failed_launches import STILL_RELEVANT
from capacity.analysis.launch_errors import QUOTAS, VAGUE
from capacity.analysis.shortfall import shortfall_of
from capacity.analysis.what_if.draft import Draft
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.changes import Change, PoolChange, QuotaChange
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import SubnetOrZone

_STOCK = {*VAGUE, ErrorType.PARTIAL, ErrorType.NO_SPOT_CAPACITY} - {ErrorType.RESERVATION_FULL}
# The rules find these faults in the settings, so the old messages add nothing after a change.
_CURED_BY = {
    ErrorType.ARCHITECTURE: {"instance_types"},
    ErrorType.UNSUPPORTED: {"instance_types", "subnets"},  # also said of a type that a zone lacks
    ErrorType.SPOT_PRICE: {"spot_price_cap"},
    ErrorType.MARKET_TYPE: {"market", "reservation_id"},
    ErrorType.RESERVATION_GONE: {"reservation_id"},
    ErrorType.RESERVATION_MISMATCH: {
        "reservation_id",
        "instance_types",
        "subnets",
        "placement_group",
    },
    ErrorType.GROUP_IN_OTHER_ZONE: {"placement_group", "subnets"},
    ErrorType.GROUP_LIMIT: {"placement_group"},
}
_SHOWN_BY_RESERVATIONS = {ErrorType.RESERVATION_FULL, ErrorType.RESERVATION_NOT_STARTED}


class Shortages:
    def __init__(self, draft: Draft, pool: Pool, changes: Sequence[Change]) -> None:
        self._before = before = draft.source[pool.name]
        settings = {
            name
            for change in changes
            if isinstance(change, PoolChange) and before.name in (change.pool, *change.also_reaches)
            for name in change.settings
        }
        gone = {kind for kind, cures in _CURED_BY.items() if cures & settings}
        gone |= _SHOWN_BY_RESERVATIONS
        if any(isinstance(change, QuotaChange) for change in changes):
            gone |= {*QUOTAS, ErrorType.PARTIAL}
        slots_only = [x.policy.required and not x.placement_group for x in before.launches]
        if slots_only and all(slots_only):
            gone |= _STOCK  # the pool could not buy, so its failures say nothing of AWS's stock
        if draft.snapshot.at - draft.original.at > STILL_RELEVANT:
            gone |= _STOCK  # AWS's stock changes by the hour
        shortfall = shortfall_of(draft.original, before)
        self._latest = [f for f in shortfall.latest if f.error_type not in gone]
        self.lasting = [f for f in shortfall.failures if f.error_type not in gone]
        # A node that it has is proof of room for one.
        self._proven = Counter(
            (instance.instance_type, instance.place.zone, bool(instance.reservation_id))
            for instance in draft.released.get(pool.name, ())
        )

    def allow(self, launch: LaunchSpec, place: SubnetOrZone, reserved: bool) -> bool:
        """Whether one more such launch would succeed. Saying yes counts that launch."""
        if not any(self._stops(failed, launch, place, reserved) for failed in self._latest):
            return True
        key = (launch.instance_type or "", place.zone, reserved)
        self._proven[key] -= 1
        return self._proven[key] >= 0

    def _stops(
        self, failed: LaunchAttempt, launch: LaunchSpec, place: SubnetOrZone, reserved: bool
    ) -> bool:
        before, kind = self._before, failed.error_type
        # An error that names one type comes after the launcher has tried all that are listed.
        same_type = launch.instance_type in (failed.instance_type, *before.instance_types)
        zones = [failed.zone] if failed.zone else [old.zone for old in before.places]
        same_zone = place.zone is None or place.zone in zones
        if kind is ErrorType.NO_SPOT_CAPACITY and launch.market != "spot":
            return False
        if kind in _STOCK:
            return same_type and same_zone and not reserved
        if kind is ErrorType.TYPE_NOT_OFFERED:
            return same_zone and failed.instance_type in (None, launch.instance_type) and same_type
        if kind is ErrorType.NO_ADDRESSES:
            full = [failed.subnet_id] if failed.subnet_id else [p.subnet_id for p in before.places]
            return place.subnet_id in full
        return not reserved if kind in QUOTAS else True
