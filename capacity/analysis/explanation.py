"""Why a pool or an instance does not use a reservation, even where every setting matches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace

from capacity.analysis import matching
from capacity.core.findings import Attribute, Comparison
from capacity.core.pools import Pool
from capacity.core.resources import Instance, Reservation, Subnet
from capacity.wording import counted, listed

TYPE_ORDER, ZONE_BALANCE, USE = "Type order", "Zone balance", "Use of the slots"


def explain(
    subject: Pool | Instance, reservation: Reservation, subnets: Iterable[Subnet] = ()
) -> Comparison:
    """The matcher's rows, and rows for what leads launches past slots that they could use."""
    comparison = matching.explain(subject, reservation, subnets)
    rows = []
    fits = not any(row.name in (matching.TYPE, matching.ZONE) for row in comparison.blockers)
    if isinstance(subject, Pool) and fits and _may_buy(subject, reservation):
        rows += [*_type_order(subject, reservation), *_zone_balance(subject, reservation)]
    comparison = replace(comparison, attributes=(*comparison.attributes, *rows))
    if comparison.verdict == "match" and reservation.free:
        return replace(comparison, attributes=(*comparison.attributes, *_use(subject, reservation)))
    return comparison


def slots_held(subject: Pool | Instance, reservation: Reservation) -> int:
    return sum(i.alive and i.reservation_id == reservation.id for i in _instances(subject))


def preferred_types(pool: Pool, reserved: str | None) -> list[str]:
    """The types that the order or the strategy may prefer to the reserved one."""
    types = pool.instance_types
    if pool.on_demand_strategy is None or reserved not in types:
        return []
    if pool.on_demand_strategy == "prioritized":
        return types[: types.index(reserved)]
    return [name for name in types if name != reserved]


def _instances(subject: Pool | Instance) -> list[Instance]:
    return subject.instances if isinstance(subject, Pool) else [subject]


def _paying(subject: Pool | Instance) -> list[Instance]:
    return [instance for instance in _instances(subject) if instance.pays_on_demand]


def _may_buy(pool: Pool, reservation: Reservation) -> bool:
    """Only a launch that may buy On-Demand can go past a slot. A selector tries slots first."""
    policy = pool.launch_of(reservation.instance_type).policy
    return pool.buys_on_demand and not (policy.required or policy.by_selector)


def _verdict(pool: Pool, reservation: Reservation, bought: list[Instance]) -> str:
    return "mismatch" if bought and not slots_held(pool, reservation) else "risk"


def _type_order(pool: Pool, reservation: Reservation) -> Iterator[Attribute]:
    reserved = str(reservation.instance_type)
    preferred = preferred_types(pool, reserved)
    bought = [instance for instance in _paying(pool) if instance.instance_type in preferred]
    in_order = pool.on_demand_strategy == "prioritized"
    if not preferred or (slots_held(pool, reservation) and not (bought and reservation.free)):
        return
    wanted = f"{listed(preferred)} first" if in_order else f"{pool.on_demand_strategy} picks"
    change = f"List {reserved} first, with the allocation strategy prioritized."
    yield Attribute(TYPE_ORDER, wanted, reserved, _verdict(pool, reservation, bought), change)


def _zone_balance(pool: Pool, reservation: Reservation) -> Iterator[Attribute]:
    place = reservation.place
    others = [other for other in pool.places if matching.same_zone(other, place) is False]
    bought = [i for i in _paying(pool) if matching.same_zone(i.place, place) is False]
    balances = (pool.group_name or not pool.live) and "reservations" not in pool.zone_strategy
    if others and reservation.available and (balances or bought):
        zones = counted(len({each.zone_label for each in pool.places}), "zone")
        yield Attribute(
            ZONE_BALANCE,
            f"spreads over {zones}",
            f"all in {place.zone_label}",
            _verdict(pool, reservation, bought),
            f"Launch only in {place.zone_label}, or reserve capacity in each of the pool's zones.",
        )


def _use(subject: Pool | Instance, reservation: Reservation) -> Iterator[Attribute]:
    """What the subject does shows a cause that its settings do not."""
    idle = f"{reservation.free} idle"
    if paying := _paying(subject):
        change = (
            "The pool's settings match, but it still pays On-Demand. The pool's findings say why."
        )
        yield Attribute(USE, f"{len(paying)} On-Demand", idle, "risk", change)
    elif isinstance(subject, Pool):
        booting = sum(member.units for member in subject.members if member.booting)
        if (missing := subject.gap - booting) > 0:
            change = (
                "The pool's settings match, but it is still short of nodes. The pool's findings "
                "say why."
            )
            yield Attribute(USE, f"{missing} missing", idle, "risk", change)
