"""Go or no-go: will a scheduled reservation be filled when it starts?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from datetime import datetime
from functools import partial

from capacity.analysis import matching
from capacity.analysis.kubernetes.node_pools import node_pool_of
from capacity.analysis.readiness import room
from capacity.analysis.readiness.checks import Check, Checklist, CheckResult, Verdict, combined
from capacity.analysis.readiness.start import START_GRACE, Start
from capacity.analysis.shortfall import drain_start
from capacity.core.coverage import ResourceType, Status
from capacity.core.findings import Comparison
from capacity.core.pools import Pool
from capacity.core.resources import Reservation
from capacity.core.rule import Rule, lacking
from capacity.core.snapshot import Snapshot
from capacity.wording import utc

__all__ = ["PAID", "START_GRACE", "Check", "Checklist", "Verdict", "awaits_start", "checklist"]

PAID = "The reservation is paid and confirmed"
_STATES: dict[str, CheckResult] = {
    "scheduled": (Verdict.GO, "AWS has scheduled the reservation."),
    "pending": (Verdict.UNKNOWN, "AWS is still provisioning the reservation."),
    "assessing": (Verdict.UNKNOWN, "AWS is still assessing the request."),
    "payment-pending": (Verdict.UNKNOWN, "The payment is pending, and may still fail."),
    "payment-failed": (Verdict.NO_GO, "The payment failed, so AWS holds no capacity."),
    "delayed": (Verdict.NO_GO, "AWS will deliver the reservation late."),
    "unsupported": (Verdict.NO_GO, "AWS cannot support the request."),
    "failed": (Verdict.NO_GO, "The request failed."),
}
_MATCH = {"match": Verdict.GO, "unknown": Verdict.UNKNOWN}


def awaits_start(reservation: Reservation, now: datetime) -> bool:
    """An ordinary reservation is pending for a moment after its start, and needs no list."""
    if reservation.location or reservation.state not in _STATES:
        return False
    ahead = reservation.starts_at is not None and reservation.starts_at > now
    return ahead or (reservation.upcoming and reservation.state != "pending")


def checklist(rules: Sequence[Rule], snapshot: Snapshot, reservation: Reservation) -> Checklist:
    """Always the same lines. One that cannot be checked is unknown, and says why."""
    live = [pool for pool in snapshot.pools if _may_grow(pool)]
    pools = [pool for pool in live if _aims_at(pool, reservation)]
    pools = pools or [pool for pool in live if reservation.id in pool.selected_reservations]
    start = Start(snapshot, reservation, pools)
    compared = [matching.explain(pool, reservation, snapshot.subnets.values()) for pool in pools]
    of_pools: dict[str, Callable[[], CheckResult]] = {
        "The instance type matches": partial(_agree, compared, matching.TYPE),
        "The zone matches": partial(_agree, compared, matching.ZONE),
        "The market type matches": partial(_agree, compared, matching.MARKET),
        "Platform and tenancy match": partial(
            _agree, compared, matching.PLATFORM, matching.TENANCY
        ),
        "No placement group is in the way": partial(_agree, compared, matching.PLACEMENT),
        "The maximum size is large enough": partial(room.maximum, start),
        "Enough IP addresses are free": partial(room.addresses, snapshot, reservation, pools),
        "Launch is not suspended": lambda: combined(_launching(snapshot, pool) for pool in pools),
        "The pool will ask for the nodes in time": partial(room.desired, start),
        "Nothing else stops the launch": partial(start.by_the_rules, rules),
    }
    skipped = (Verdict.UNKNOWN, "Not checked: no pool is known to target the reservation.")
    target = _targeted(snapshot, compared) if pools else _untargeted(snapshot, reservation, live)
    if bystander := reservation.shared and not pools and target[0] is Verdict.NO_GO:
        target = (
            Verdict.UNKNOWN,
            f"{target[1]} Pools in the owner's account may target it, but they were not read.",
        )
    checks = (
        Check(PAID, *_paid(snapshot, reservation)),
        Check("A pool targets the reservation", *target),
        *(Check(title, *(answer() if pools else skipped)) for title, answer in of_pools.items()),
        Check("The usable time is known", *_usable_time(snapshot, reservation, pools)),
    )
    return Checklist(
        _as_read(snapshot, reservation, checks), tuple(pool.name for pool in pools), bystander
    )


def _as_read(
    snapshot: Snapshot, reservation: Reservation, checks: tuple[Check, ...]
) -> tuple[Check, ...]:
    """Without these, a Block that has started looks as if it had not, and its nodes as strays."""
    unread = _unread(snapshot, reservation.listed_by, ResourceType.INSTANCES)
    return tuple(
        Check(check.title, *unread)
        if unread and check.verdict is Verdict.NO_GO and check.title != PAID
        else check
        for check in checks
    )


def _may_grow(pool: Pool) -> bool:
    return pool.live and pool.traits.is_declared and not pool.deleting


def _aims_at(pool: Pool, reservation: Reservation) -> bool:
    if any(matching.targets(launch.policy, reservation) for launch in pool.launches):
        return reservation.instance_type in pool.instance_types or any(
            reservation.id in launch.policy.reservation_ids for launch in pool.launches
        )  # a resource group may hold reservations of types that are meant for other pools
    if reservation.targeted or reservation.instance_type not in pool.instance_types:
        return False
    comparison = matching.explain(pool, reservation)
    needed = (matching.ZONE, matching.MARKET, matching.PREFERENCE)
    return all(comparison.row(name).verdict in ("match", "risk") for name in needed)


def _unread(snapshot: Snapshot, *needs: ResourceType) -> CheckResult | None:
    unread = lacking(snapshot, "", None, *needs)
    return (Verdict.UNKNOWN, f"Not checked: {unread.reason}.") if unread else None


def _paid(snapshot: Snapshot, reservation: Reservation) -> CheckResult:
    return _unread(snapshot, reservation.listed_by) or _STATES[reservation.state]


def _targeted(snapshot: Snapshot, compared: list[Comparison]) -> CheckResult:
    answers = [_agree(compared, matching.PREFERENCE), _unread(snapshot, ResourceType.GROUPS)]
    verdict, text = combined(answer for answer in answers if answer)
    names = ", ".join(comparison.subject for comparison in compared)
    return verdict, f"{names} will launch into the reservation." if verdict is Verdict.GO else text


def _untargeted(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    if unread := _unread(snapshot, ResourceType.GROUPS):
        return unread
    if snapshot.reading(ResourceType.KUBERNETES).status not in (Status.OK, Status.ABSENT):
        return (
            Verdict.UNKNOWN,
            "Not checked: a cluster was not read, and its NodePools may select the reservation.",
        )
    for pool in pools:
        node_pool = node_pool_of(snapshot, pool)
        if node_pool and node_pool.node_class.was_read:
            continue
        if pool.traits.hides_settings:
            return Verdict.UNKNOWN, (
                f"No Auto Scaling group targets {reservation.id}. The {pool.kind} configuration "
                f"behind {pool.name} may target it, but AWS does not show that."
            )
        if not pool.launches or any(
            launch.instance_type in (None, reservation.instance_type)
            and (not launch.settings_known or matching.targets(launch.policy, reservation) is None)
            for launch in pool.launches
        ):
            return Verdict.UNKNOWN, (
                f"Not checked: the launch template or resource group of {pool.name} was not read."
            )
    near = [pool.name for pool in pools if reservation.instance_type in pool.instance_types]
    hint = (
        f" These pools launch {reservation.instance_type}: {', '.join(near[:3])}." if near else ""
    )
    return Verdict.NO_GO, f"No watched pool targets {reservation.id}.{hint}"


def _agree(compared: list[Comparison], *names: str) -> CheckResult:
    def answer(comparison: Comparison, name: str) -> CheckResult:
        row = comparison.row(name)
        verdict = _MATCH.get(row.verdict, Verdict.NO_GO)
        if verdict is Verdict.GO:
            return verdict, f"{name}: {row.wanted}."
        both = (
            f"{name} is {row.wanted} for {comparison.subject}, and {row.reserved} for the "
            "reservation."
        )
        return verdict, f"{both} {row.change}".strip()

    return combined(answer(comparison, name) for comparison in compared for name in names)


def _launching(snapshot: Snapshot, pool: Pool) -> CheckResult:
    if node_pool := node_pool_of(snapshot, pool):
        faults = [*node_pool.node_class.faults, *node_pool.faults]
        if fault := min(faults, key=lambda each: each.unknown, default=None):
            verdict = Verdict.UNKNOWN if fault.unknown else Verdict.NO_GO
            return verdict, f"The NodePool of {pool.name} is not ready: {fault.text}"
    elif pool.group_name is None:
        return Verdict.UNKNOWN, f"Not checked: no Auto Scaling group was read for {pool.name}."
    if "Launch" in pool.suspended:
        return Verdict.NO_GO, f"Launch is suspended on {pool.name}. Resume it before the start."
    return Verdict.GO, f"{pool.name} may launch."


def _usable_time(snapshot: Snapshot, reservation: Reservation, pools: list[Pool]) -> CheckResult:
    if unread := _unread(snapshot, reservation.listed_by):
        return unread
    end, drain = reservation.ends_at, drain_start(reservation, pools)
    if end is None or drain is None:
        if reservation.is_block:
            return Verdict.UNKNOWN, "AWS gave no end date."
        return Verdict.GO, "The reservation has no end date."
    if not reservation.is_block:
        return (
            Verdict.GO,
            f"The reservation ends at {utc(end)}. Its instances then keep running at the "
            "On-Demand price.",
        )
    early = int((end - drain).total_seconds() // 60)
    return Verdict.GO, (
        f"Usable until {utc(drain)}. Termination of the nodes begins then, {early} minutes before "
        f"the {reservation.noun} ends."
    )
