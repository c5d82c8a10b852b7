"""Asks AWS for Capacity Block offerings and Spot placement scores. This buys and holds nothing."""

from __future__ import annotations

from contextlib import closing
from datetime import UTC, datetime

from capacity import aws_calls as calls
from capacity.analysis.preflight import Preflight
from capacity.analysis.preflight.offers import BlockOffering, Offers, SpotScore
from capacity.aws_calls.row import Record
from capacity.collect.access import Access
from capacity.collect.aws.client import Client, Limit
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.identity import verified_account
from capacity.core.coverage import Status
from capacity.core.snapshot import Snapshot
from capacity.times import parse_time

SECONDS = 20
BLOCK_HOURS, LARGEST_BLOCK = 24, 64
MOST_TYPES, MOST_OFFERINGS = 3, 5


def read_offers(
    access: Access, snapshot: Snapshot, answer: Preflight, hours: int = BLOCK_HOURS
) -> Offers:
    """For the nodes that neither run nor are assured. A failed call becomes a note."""
    if not answer.unassured:
        return Offers(notes=["AWS was not asked: every node runs already or has a reserved slot."])
    with closing(Client(access, snapshot.region or "", SECONDS)) as client:
        _, error = verified_account(client, access)
        if error:
            return Offers(notes=[_failure(error)])
        asking = _Asking(client, snapshot, answer)
        asking.for_blocks(hours)
        asking.for_spot_scores()
    return asking.offers


def _failure(error: CallError) -> str:
    if error.status is Status.DENIED:
        return f"Not read: allow {error.action}."
    return f"Not read: {error.action} failed. {error.detail}"


class _Asking:
    def __init__(self, client: Client, snapshot: Snapshot, answer: Preflight) -> None:
        self._client, self._snapshot, self._pool = client, snapshot, answer.pool
        self._at, self._units = answer.at, answer.unassured
        self._zones = {name for p in answer.pool.places for name in (p.zone, p.zone_id) if name}
        self.offers = Offers()

    def _nodes(self, instance_type: str) -> int:
        return self._snapshot.instances_for(self._pool, instance_type, self._units)

    def _in_pool(self, *names: str | None) -> bool:
        return not self._zones or not self._zones.isdisjoint(names)

    def _sold_as_block(self, instance_type: str) -> bool:
        info = self._snapshot.type_info(instance_type)
        if info and info.usage_classes is not None:
            return "capacity-block" in info.usage_classes
        return instance_type.startswith(("p", "trn"))

    def for_blocks(self, hours: int) -> None:
        types = [*filter(self._sold_as_block, self._pool.instance_types)][:MOST_TYPES]
        if not types:
            self.offers.notes.append("None of the pool's types is sold as a Capacity Block.")
        start = {"StartDateRange": self._at} if self._at > datetime.now(UTC) else {}
        for name in types:
            count = min(self._nodes(name), LARGEST_BLOCK)
            response = self._client.read(
                calls.BLOCK_OFFERINGS,
                Limit(records=MOST_OFFERINGS),
                InstanceType=name,
                InstanceCount=count,
                CapacityDurationHours=hours,
                **start,
            )
            found = sorted(map(self._block, response.records), key=lambda block: block.starts_at)
            self.offers.blocks += found[:MOST_OFFERINGS]
            if response.error:
                self.offers.notes.append(_failure(response.error))
                return
            if not found:
                note = f"AWS offers no Capacity Block of {count} × {name} for {hours} hours."
                self.offers.notes.append(note)

    def _block(self, record: Record) -> BlockOffering:
        zone = record.get("AvailabilityZone", "")
        return BlockOffering(
            id=record["CapacityBlockOfferingId"],
            instance_type=record.get("InstanceType", ""),
            count=record.get("InstanceCount", 0),
            zone=zone,
            starts_at=parse_time(record["StartDate"]),
            hours=record.get("CapacityBlockDurationHours", 0),
            fee=f"{record.get('UpfrontFee', 'an unknown fee')} {record.get('CurrencyCode', '')}",
            in_pool_zone=self._in_pool(zone),
        )

    def for_spot_scores(self) -> None:
        if not (types := self._pool.instance_types):
            self.offers.notes.append("Spot scores need instance types, and the pool lists none.")
            return
        response = self._client.read(
            calls.SPOT_SCORES,
            InstanceTypes=types,
            TargetCapacity=self._nodes(types[0]),
            RegionNames=[self._client.region],
        )
        names = {zone_id: name for name, zone_id in self._snapshot.zone_ids.items()}
        for record in sorted(response.records, key=lambda record: -record["Score"]):
            zone_id = record.get("AvailabilityZoneId", "")
            zone = names.get(zone_id)
            score = SpotScore(zone_id, zone, record["Score"], self._in_pool(zone_id, zone))
            self.offers.scores.append(score)
        if response.error:
            self.offers.notes.append(_failure(response.error))
        elif not response.records:
            self.offers.notes.append("AWS gave no Spot placement score.")
        else:
            few = " AWS scores fewer than three instance types low." if len(types) < 3 else ""
            self.offers.notes.append(f"A Spot score is for now, and holds no capacity.{few}")
