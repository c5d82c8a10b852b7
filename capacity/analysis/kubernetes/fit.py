"""Whether a pod fits an empty node: never, too close to call, or yes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from functools import cached_property
from itertools import islice, product

from capacity.analysis.kubernetes.allocatable import Band
from capacity.analysis.kubernetes.node_templates import NodeTemplate, offers
from capacity.core.kubernetes.quantities import CPU, MEMORY, Resources, total
from capacity.core.kubernetes.scheduling import Match, Placement, Toleration, selector_of
from capacity.core.kubernetes.state import Daemon, PodShape, Workload, same_cluster
from capacity.core.snapshot import Snapshot

_MOST_FLAVOR_CHOICES = 256


class Verdict(IntEnum):
    """Ordered so that a pod's verdict is the best that any node gives it."""

    NEVER = 0
    CLOSE = 1
    REFUSED = 2  # it may well fit, and Karpenter's own model says that it does not
    UNKNOWN = 3
    FITS = 4


def verdict_on(request: int, room: Band | None) -> Verdict:
    if room is None:
        return Verdict.UNKNOWN
    if request > room.high:
        return Verdict.NEVER
    return Verdict.FITS if request <= room.low else Verdict.CLOSE


@dataclass(frozen=True)
class Room:
    """What an empty node has left once its daemons run."""

    bands: Mapping[str, Band]
    daemons: tuple[Daemon, ...]
    karpenter_memory: int | None

    def taken(self, resource: str) -> int:
        return sum(daemon.shape.requests.get(resource, 0) for daemon in self.daemons)


@dataclass(frozen=True)
class Fit:
    offer: NodeTemplate
    room: Room
    requests: Resources
    by_resource: dict[str, Verdict]
    sure: bool  # the pod may surely go to this node

    @cached_property
    def verdict(self) -> Verdict:
        """Where the pod may not be allowed on the node, only "never" is still certain."""
        worst = min(self.by_resource.values(), default=Verdict.FITS)
        return worst if self.sure or worst < Verdict.FITS else Verdict.UNKNOWN

    @property
    def tight(self) -> list[str]:
        """The resources that decide the verdict."""
        worst = min(self.by_resource.values(), default=Verdict.FITS)
        return [r for r, v in self.by_resource.items() if v is worst and v is not Verdict.FITS]


@dataclass
class Judgement:
    fits: list[Fit] = field(default_factory=list)  # one for each kind of node that it may go to
    unselected: list[NodeTemplate] = field(default_factory=list)
    tainted: list[NodeTemplate] = field(default_factory=list)  # selected, and not tolerated

    @cached_property
    def verdict(self) -> Verdict:
        return max((fit.verdict for fit in self.fits), default=Verdict.NEVER)

    @cached_property
    def hopeful(self) -> list[Fit]:
        """For each pool that might hold the pod, the smallest of the nodes most sure to."""
        best: dict[str, Fit] = {}
        for fit in sorted(self.fits, key=lambda fit: -fit.verdict):
            if fit.verdict is not Verdict.NEVER:
                best.setdefault(fit.offer.pool, fit)
        return list(best.values())


_Sorted = tuple[list[tuple[NodeTemplate, Match]], Judgement]  # open to a pod, and closed to it


class Fitter:
    """Judges pods against one snapshot. Use through `snapshot.derived`."""

    def __init__(self, snapshot: Snapshot) -> None:
        self._state = snapshot.kubernetes
        self._offers = sorted(offers(snapshot), key=_size)
        self._one_cluster = len({offer.cluster for offer in self._offers} - {None}) <= 1
        self._rooms: dict[NodeTemplate, Room] = {}
        self._in_cluster: dict[str | None, list[NodeTemplate]] = {}
        self._sorted: dict[object, _Sorted] = {}
        self._judged: dict[object, Judgement] = {}

    def offers_in(self, cluster: str | None) -> list[NodeTemplate]:
        """The smallest first."""
        if cluster not in self._in_cluster:
            self._in_cluster[cluster] = [
                o for o in self._offers if same_cluster(o.cluster, cluster)
            ]
        return self._in_cluster[cluster]

    def judge(self, workload: Workload, shape: PodShape) -> Judgement:
        placements = tuple(self._placements(workload, shape))
        key = (workload.cluster, placements, frozenset(shape.requests.items()))
        if key not in self._judged:
            self._judged[key] = self._judge(workload.cluster, placements, shape.requests)
        return self._judged[key]

    def _judge(
        self, cluster: str | None, placements: tuple[Placement, ...], requests: Resources
    ) -> Judgement:
        if (cluster, placements) not in self._sorted:
            self._sorted[cluster, placements] = self._sort(cluster, placements)
        admitted, closed = self._sorted[cluster, placements]
        fits = []
        settled = set()  # pools known to hold it, of which Karpenter's have hundreds of types
        for offer, match in admitted:
            if offer.pool not in settled:
                fits.append(self._fit(offer, requests, sure=match >= Match.SOME))
                if fits[-1].verdict is Verdict.FITS:
                    settled.add(offer.pool)
        return replace(closed, fits=fits)

    def _sort(self, cluster: str | None, placements: tuple[Placement, ...]) -> _Sorted:
        admitted, closed = [], Judgement()
        for offer in self.offers_in(cluster):
            if match := max(_admits(offer, placement) for placement in placements):
                admitted.append((offer, match))
            elif any(placement.match(offer.labels) for placement in placements):
                closed.tainted.append(offer)
            else:
                closed.unselected.append(offer)
        return admitted, closed

    def _fit(self, offer: NodeTemplate, requests: Resources, sure: bool) -> Fit:
        room = self._room(offer)
        verdicts = {
            resource: verdict_on(request, _band(offer, room.bands, resource))
            for resource, request in requests.items()
            if request
        }
        model = room.karpenter_memory
        if model is not None and requests.get(MEMORY, 0) > model and verdicts[MEMORY]:
            verdicts[MEMORY] = Verdict.REFUSED
        return Fit(offer, room, requests, verdicts, sure)

    def _room(self, offer: NodeTemplate) -> Room:
        if offer not in self._rooms:
            matches = [(d, self._runs_on(d, offer)) for d in self._state.daemons]
            sure = tuple(daemon for daemon, match in matches if match is Match.ALL)
            surely = total(*(daemon.shape.requests for daemon in sure))
            possibly = total(*(d.shape.requests for d, m in matches if Match.NO < m < Match.ALL))
            bands = {
                name: band.less(surely.get(name, 0), possibly.get(name, 0))
                for name, band in offer.allocatable.items()
            }
            model = offer.karpenter_memory
            model = None if model is None else max(0, model - surely.get(MEMORY, 0))
            self._rooms[offer] = Room(bands, sure, model)
        return self._rooms[offer]

    def _runs_on(self, daemon: Daemon, offer: NodeTemplate) -> Match:
        if not same_cluster(daemon.cluster, offer.cluster):
            return Match.NO
        if not daemon.declared and offer.nodes:
            return Match.NO if daemon.nodes.isdisjoint(offer.nodes) else Match.ALL
        for resource, request in daemon.shape.requests.items():
            if request and not verdict_on(request, _band(offer, offer.allocatable, resource)):
                return Match.NO
        certain = daemon.declared and (daemon.cluster is not None or self._one_cluster)
        return min(_admits(offer, daemon.shape.placement), Match.ALL if certain else Match.MAYBE)

    def _placements(self, workload: Workload, shape: PodShape) -> Iterator[Placement]:
        """Kueue adds the labels and tolerations of the flavors that it picks."""
        own = shape.placement
        if workload.queue is None:
            yield own
            return
        queue = self._state.queue_of(workload)
        names = defaultdict(list)
        for quota in queue.quotas if queue else ():
            if shape.requests.get(quota.resource):
                names[quota.resource].append(quota.flavor)
        groups = [
            [self._state.flavor(name, workload.cluster) for name in group]
            for group in dict.fromkeys(map(tuple, names.values()))
        ]
        choices = list(islice(product(*groups), _MOST_FLAVOR_CHOICES))
        if not groups or len(choices) == _MOST_FLAVOR_CHOICES or any(None in g for g in groups):
            yield replace(own, tolerations=(Toleration(operator="Exists"),))
            return
        for choice in choices:
            flavors = [flavor for flavor in choice if flavor]
            yield replace(
                own,
                selector=own.selector + tuple(r for f in flavors for r in selector_of(f.labels)),
                tolerations=own.tolerations + tuple(t for f in flavors for t in f.tolerations),
            )


def _size(offer: NodeTemplate) -> list[int]:
    return [offer.allocatable[name].likely for name in (CPU, MEMORY) if name in offer.allocatable]


def _admits(offer: NodeTemplate, placement: Placement) -> Match:
    if placement.untolerated(offer.taints):
        return Match.NO
    ceiling = Match.MAYBE if placement.untolerated(offer.doubtful_taints) else Match.ALL
    return min(placement.match(offer.labels), ceiling)


def _band(offer: NodeTemplate, bands: Mapping[str, Band], resource: str) -> Band | None:
    """A real node lists every device that it has."""
    if offer.nodes and "/" in resource and resource not in {*bands, *offer.unreported}:
        return Band.exactly(0)
    return bands.get(resource)
