"""The one matcher: may this launch use this reservation, and if not, what stops it?"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence

from capacity.core.findings import Attribute, Comparison
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.resources import (
    HYPERPOD,
    Instance,
    PlacementGroup,
    Reservation,
    ReservationPolicy,
    Subnet,
    SubnetOrZone,
)

TYPE, ZONE, PLATFORM, TENANCY = "Instance type", "Zone", "Platform", "Tenancy"
PLACEMENT, MARKET, PREFERENCE = "Placement group", "Market type", "Reservation preference"
STATE, SLOTS = "State", "Free slots"
PHYSICAL = (TYPE, ZONE, PLATFORM, TENANCY)
UNKNOWN = "not known"


def same_zone(one: SubnetOrZone, other: SubnetOrZone) -> bool | None:
    if one.zone_id and other.zone_id:
        return one.zone_id == other.zone_id
    return one.zone == other.zone if one.zone and other.zone else None


def same_group(one: PlacementGroup, other: PlacementGroup) -> bool | None:
    for ours, theirs in ((one.id, other.id), (one.arn, other.arn), (one.name, other.name)):
        if ours and theirs:
            return ours == theirs
    return False if one.added_by else None  # a tool's own group is new, so nothing is in it yet


def targets(policy: ReservationPolicy, reservation: Reservation) -> bool | None:
    """Whether the policy names it, by id or through a resource group."""
    if reservation.id in policy.reservation_ids:
        return True
    if any(arn in reservation.reached_through for arn in policy.group_arns):
        return True
    if policy.group_arns and reservation.group_arns is None:
        return None
    return any(arn in (reservation.group_arns or ()) for arn in policy.group_arns)


def compare(
    subject: str,
    launch: LaunchSpec,
    places: Sequence[SubnetOrZone],
    reservation: Reservation,
    subnets: Iterable[Subnet] = (),
) -> Comparison:
    """Set a launch beside a reservation. State and free slots are left to `explain`."""
    settings = (
        _plain(TENANCY, launch.tenancy, reservation.tenancy, "Launch with {} tenancy."),
        _placement(launch, reservation),
        _market(launch, reservation),
        _preference(launch.policy, reservation),
    )
    return Comparison(
        subject,
        reservation.id,
        (
            _type(launch, reservation),
            _zone(launch, places, reservation, subnets),
            _plain(PLATFORM, launch.platform, reservation.platform, "Use an AMI for {}."),
            *(
                row
                if launch.settings_known
                else Attribute(row.name, UNKNOWN, row.reserved, "unknown")
                for row in settings
            ),
        ),
    )


def compared_part(r: Reservation) -> Hashable:
    """All that the verdicts of `compare` take from a reservation, beside its id."""
    physical = r.instance_type, r.place, r.platform, r.tenancy, r.placement_group
    terms = r.market, r.is_block, r.is_training_plan, r.shared
    return *physical, *terms, r.targeted, r.group_arns, r.reached_through


def explain(
    subject: Pool | Instance, reservation: Reservation, subnets: Iterable[Subnet] = ()
) -> Comparison:
    """Why a pool or an instance does not use a reservation, for its launch that comes nearest."""
    if isinstance(subject, Instance):
        name, launches, places = subject.id, [LaunchSpec.of_instance(subject)], [subject.place]
        holds_a_slot = subject.reservation_id == reservation.id
    else:
        name, launches, places = subject.name, subject.effective_launches, subject.places
        holds_a_slot = not subject.gap and any(
            instance.reservation_id == reservation.id for instance in subject.instances
        )
    known_subnets = list(subnets)
    nearest = min(
        (
            compare(name, launch, places, reservation, known_subnets)
            for launch in launches or [LaunchSpec(None, settings_known=False)]
        ),
        key=lambda c: (c.row(TYPE).verdict == "mismatch", len(c.blockers)),
    )
    rows = (*nearest.attributes, *_availability(reservation, holds_a_slot))
    return Comparison(name, reservation.id, rows)


def _availability(reservation: Reservation, holds_a_slot: bool) -> tuple[Attribute, ...]:
    if reservation.location:
        return ()
    if reservation.state != "active":
        change = (
            "Wait for the reservation to start."
            if reservation.upcoming
            else "Use another reservation."
        )
        return (Attribute(STATE, "active", reservation.state, "mismatch", change),)
    state = Attribute(STATE, "active", "active", "match")
    free = f"{reservation.free} of {reservation.total}"
    if reservation.free or holds_a_slot:
        return state, Attribute(SLOTS, "a slot", free, "match")
    return state, Attribute(
        SLOTS, "a slot", free, "mismatch", "Free a slot, or enlarge the reservation."
    )


def may_be_of_type(launch: LaunchSpec, reservation: Reservation) -> bool:
    """A launch of unknown type is EC2's, and so never of a training plan's type."""
    if launch.instance_type is None:
        return not reservation.is_training_plan
    return launch.instance_type == reservation.instance_type


def _type(launch: LaunchSpec, reservation: Reservation) -> Attribute:
    if reservation.is_training_plan and launch.platform != HYPERPOD:
        wanted, reserved = launch.instance_type or UNKNOWN, reservation.instance_type or UNKNOWN
        return Attribute(TYPE, wanted, reserved, "mismatch", "Only SageMaker can use this plan.")
    return _plain(TYPE, launch.instance_type, reservation.instance_type, "Launch {}.")


def _plain(name: str, wanted: str | None, reserved: str | None, change: str) -> Attribute:
    if wanted is None or reserved is None:
        return Attribute(name, wanted or UNKNOWN, reserved or UNKNOWN, "unknown")
    if wanted == reserved:
        return Attribute(name, wanted, reserved, "match")
    return Attribute(name, wanted, reserved, "mismatch", change.format(reserved))


def subnets_like(places: Sequence[SubnetOrZone], subnets: Iterable[Subnet]) -> list[Subnet]:
    """Those with the VPC and the purpose of one of these. Others may be public, or for pods."""
    known, own = list(subnets), {place.subnet_id for place in places}
    kinds = {(subnet.vpc_id, subnet.purpose) for subnet in known if subnet.id in own}
    return [subnet for subnet in known if (subnet.vpc_id, subnet.purpose) in kinds]


def subnet_in_zone(
    reservation: Reservation, places: Sequence[SubnetOrZone], subnets: Iterable[Subnet]
) -> str | None:
    """A subnet in the reservation's zone: one of the pool's own, or else one like those."""
    for place in places:
        if place.subnet_id and same_zone(place, reservation.place):
            return place.subnet_id
    usable = [s for s in subnets_like(places, subnets) if same_zone(s.place, reservation.place)]
    return max(usable, key=lambda s: (s.free_addresses or 0, s.id)).id if usable else None


def _zone(
    launch: LaunchSpec,
    places: Sequence[SubnetOrZone],
    reservation: Reservation,
    subnets: Iterable[Subnet],
) -> Attribute:
    answers = {same_zone(place, reservation.place) for place in places} or {None}
    wanted = ", ".join(dict.fromkeys(place.zone_label for place in places)) or UNKNOWN
    reserved = reservation.place.zone_label
    finds_zone = launch.policy.by_selector or not launch.policy.required
    if answers == {True} or (True in answers and finds_zone):
        return Attribute(ZONE, wanted, reserved, "match")
    if False not in answers or answers == {False, None}:
        return Attribute(ZONE, wanted, reserved, "unknown")
    subnet = subnet_in_zone(reservation, places, subnets)
    change = f"Launch only in {reserved}" + (f", for example in {subnet}." if subnet else ".")
    return Attribute(ZONE, wanted, reserved, "risk" if True in answers else "mismatch", change)


def _placement(launch: LaunchSpec, reservation: Reservation) -> Attribute:
    ours, theirs = launch.placement_group, reservation.placement_group
    hidden = reservation.shared and theirs is None
    wanted = ours.label if ours else "none"
    reserved = theirs.label if theirs else "hidden by its owner" if hidden else "none"

    def row(verdict: str, change: str = "") -> Attribute:
        return Attribute(PLACEMENT, wanted, reserved, verdict, change)

    if ours is None:
        if theirs is None or targets(launch.policy, reservation):
            return row("match")
        return row("risk", f"Target {reservation.id} by its id, or launch into {reserved}.")
    if theirs is None or reservation.is_block:
        return row(
            "risk",
            "Launch without the placement group: the reservation guarantees no capacity inside it.",
        )
    match same_group(ours, theirs):
        case True:
            return row("match")
        case False:
            return row("mismatch", f"Launch into {reserved}, or into no placement group.")
        case _:
            return row("unknown")


def _market(launch: LaunchSpec, reservation: Reservation) -> Attribute:
    if launch.policy.by_selector and launch.market != "spot":
        return Attribute(MARKET, reservation.market, reservation.market, "match")
    if reservation.market in launch.markets:
        return Attribute(MARKET, launch.market, reservation.market, "match")
    change = f"Set the market type to {reservation.market}."
    return Attribute(MARKET, launch.market, reservation.market, "mismatch", change)


def _preference(policy: ReservationPolicy, reservation: Reservation) -> Attribute:
    named = ", ".join((*policy.reservation_ids, *policy.group_arns))
    wanted = "none" if policy.opted_out else f"targets {named}" if named else "open"
    reserved = "targeted (launches must name it)" if reservation.targeted else "open"
    is_named = targets(policy, reservation)

    def row(verdict: str, change: str = "") -> Attribute:
        return Attribute(PREFERENCE, wanted, reserved, verdict, change)

    matches_open = not (policy.opted_out or policy.has_target or reservation.targeted)
    if policy.by_selector and not (is_named or matches_open):
        change = (
            f"Select {reservation.id} in the node class, and allow the capacity type reserved in "
            "the NodePool."
        )
        return row("mismatch", change)
    if policy.opted_out:
        also = f", and target {reservation.id}" if reservation.targeted and not is_named else ""
        return row("mismatch", f"Remove the Capacity Reservation preference `none`{also}.")
    if is_named is None:
        return row("unknown")
    if is_named or not (reservation.targeted or policy.has_target):
        return row("match")
    return row("mismatch", f"Target {reservation.id}.")
