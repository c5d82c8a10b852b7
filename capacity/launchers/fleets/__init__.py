"""EC2 Fleets of type `maintain` or `request`, and Spot Fleets. A pool is a fleet.

An `instant` fleet is one launch call, which CloudTrail gives to whoever made it.
"""

from __future__ import annotations

from collections import defaultdict
from datetime import UTC
from typing import ClassVar

from capacity.analysis.aws_cli import aws
from capacity.aws_calls import fleets as calls
from capacity.aws_calls.row import Call, Record
from capacity.core.changes import Topic
from capacity.core.coverage import ResourceType
from capacity.core.pools import Pool, PoolKind, Tool
from capacity.core.snapshot import Snapshot
from capacity.core.traits import Traits
from capacity.launchers.base import Launcher, Origin
from capacity.launchers.fleets.history import FleetEvent, events_of, read_history
from capacity.launchers.fleets.requests import FleetRequest, ec2_fleet, fleet_pool, spot_fleet
from capacity.launchers.managed import instances_by_tag
from capacity.launchers.wording import Edit, Wording
from capacity.readers.aws import AwsAccount

FLEET_TAG, SPOT_FLEET_TAG = "aws:ec2:fleet-id", "aws:ec2spot:fleet-request-id"


class _Fleets(Launcher):
    listing: ClassVar[Call]
    history_call: ClassVar[Call]
    tag: ClassVar[str]

    def request_of(self, record: Record) -> FleetRequest:
        raise NotImplementedError

    def find_pools(self, account: AwsAccount) -> None:
        snapshot, records = account.snapshot, account.records
        instances = instances_by_tag(snapshot, self.tag)
        events: dict[str, set[FleetEvent]] = defaultdict(set)
        for fleet_id, found in records.convert(self.history_call, events_of):
            events[fleet_id].update(found)

        def add(record: Record) -> None:
            request = self.request_of(record)
            if pool := fleet_pool(account, request, self.kind, instances[request.id]):
                # A full fleet's history is not read, and could not show a present failure.
                pool.attempts_from = (self.history_call if pool.gap else self.listing).kind
                read_history(pool, request, events[request.id])
                snapshot.pools.append(pool)

        records.convert(self.listing, add)

    def listed_owner(self, snapshot: Snapshot, origin: Origin) -> Pool | None:
        fleet_id = origin.tags.get(self.tag)
        return next((p for p in snapshot.pools if p.name == fleet_id), None) if fleet_id else None

    def inspect(self, snapshot: Snapshot, pool: Pool, topic: Topic) -> Wording:
        argument = self.listing.identity[0]
        if topic is Topic.LAUNCH_HISTORY:
            start = f"{snapshot.at.astimezone(UTC) - calls.HISTORY:%Y-%m-%dT%H:%M:%SZ}"
            words = self.history_call.command(**{argument: pool.name}, StartTime=start)
        else:
            words = self.listing.command(**{f"{argument}s": pool.name})
        return Wording(aws(snapshot, *words), tool=Tool.AWS_CLI)

    def word(self, edit: Edit) -> Wording:
        note = (
            "Make the change where the fleet is defined. Only a fleet of type maintain can be "
            "modified; replace any other."
        )
        return Wording(note=note)


class Ec2Fleets(_Fleets):
    """Its tag alone shows nothing, since the instances of instant fleets have it too."""

    kind = PoolKind("ec2-fleet")
    listed_by = (ResourceType.FLEETS,)
    traits = Traits(needs=listed_by)
    listing, history_call, tag = calls.FLEETS, calls.FLEET_HISTORY, FLEET_TAG

    def request_of(self, record: Record) -> FleetRequest:
        return ec2_fleet(record)


class SpotFleets(_Fleets):
    kind = PoolKind("spot-fleet")
    listed_by = (ResourceType.SPOT_FLEETS,)
    traits = Traits(needs=listed_by)
    listing, history_call, tag = calls.SPOT_FLEETS, calls.SPOT_FLEET_HISTORY, SPOT_FLEET_TAG

    def request_of(self, record: Record) -> FleetRequest:
        return spot_fleet(record)

    def owner(self, origin: Origin) -> Pool | None:
        if not (name := origin.tags.get(self.tag)):
            return None
        return Pool(name, self.kind, attempts_from=self.listing.kind, attempts_complete=False)
