"""A SageMaker training plan as a reservation. Like a Capacity Block, it is prepaid and fixed."""

from __future__ import annotations

from capacity.core.resources import HYPERPOD, Rate, Reservation, SubnetOrZone
from capacity.core.snapshot import Snapshot
from capacity.readers.aws.records import Record, text_of
from capacity.times import optional_time

_STATES = {"Pending": "payment-pending"}


def plan_id(arn: object) -> str:
    """NAME:REGION:ACCOUNT. The ledger spans accounts, in which a name can repeat."""
    _, _, _, region, account, resource = str(arn).split(":")
    return f"{resource.removeprefix('training-plan/')}:{region}:{account}"


def training_plan(record: Record, snapshot: Snapshot) -> Reservation:
    arn, status = str(record["TrainingPlanArn"]), str(record["Status"])
    parts = sorted(
        record.get("ReservedCapacitySummaries") or (), key=lambda p: p.get("StartTime", 0)
    )
    # A plan may come in parts, with a pause between them.
    ahead = (part for part in parts if part.get("Status") not in ("Expired", "Failed"))
    part = next(ahead, parts[-1] if parts else {})
    if status == "Active" and part.get("Status") == "Scheduled":
        status = "Scheduled"
    total = int(part.get("TotalInstanceCount") or record.get("TotalInstanceCount") or 0)
    available = record.get("AvailableInstanceCount")
    if available is None:
        available = total - int(record.get("InUseInstanceCount", total))
    uses = record.get("TargetResources") or ["hyperpod-cluster"]
    zone = text_of(part, "AvailabilityZone")
    zone_id = text_of(part, "AvailabilityZoneId") or snapshot.zone_ids.get(zone or "")
    return Reservation(
        id=plan_id(arn),
        instance_type=text_of(part, "InstanceType"),
        place=SubnetOrZone(None, zone, zone_id),
        total=total,
        available=min(total, int(available)),
        state=_STATES.get(status, status.lower()),
        platform=HYPERPOD if "hyperpod-cluster" in uses else f"SageMaker {', '.join(uses)}",
        targeted=True,
        is_block=True,
        is_training_plan=True,
        owner=arn.split(":")[4],
        arn=arn,
        starts_at=optional_time(part.get("StartTime") or record.get("StartTime")),
        ends_at=optional_time(part.get("EndTime") or record.get("EndTime")),
        prepaid_rate=_rate(record, total),
    )


def _rate(record: Record, total: int) -> Rate | None:
    hours = int(record.get("DurationHours") or 0) + int(record.get("DurationMinutes") or 0) / 60
    fee = float(record.get("UpfrontFee") or 0)
    if not (fee and hours and total) or record.get("CurrencyCode", "USD") != "USD":
        return None
    source = "the training plan's upfront fee, spread over its instances and hours"
    return Rate(fee / hours / total, source, estimate=False)
