"""What goes wrong, and when. Each thread of the plot is a generator that yields minutes to wait."""

from collections import Counter, defaultdict
from datetime import timedelta

from django.utils import timezone

from dashboard.models import Incident, Silence
from dashboard.services import incidents
from dashboard.services.alerts import actions
from dashboard.services.polling import claims
from tests.simulation import pools
from tests.simulation.launchers import Group, Karpenter, NodeGroup, Ray, Script, Slurm
from tests.simulation.world import FLAKY

FLEET = (  # launcher, name, instance type, size, options
    (Group, "busy", "m5.large", 20, {"churn": 0.6}),
    (NodeGroup, "lab/gpu", "p4d.24xlarge", 4, {"reserved": True}),
    (Karpenter, "lab/burst", "g5.xlarge", 3, {"churn": 0.03}),
    (Slurm, "hpc/queue/a100", "c5n.18xlarge", 3, {"reserved": True}),
    (Group, "train", "p3dn.24xlarge", 3, {"reserved": True, "churn": 0.03}),
    (Ray, "tune/worker", "g4dn.xlarge", 2, {"reserved": True}),
    (NodeGroup, "lab/web", "c5.large", 8, {"churn": 0.2}),
    (Script, "ungrouped/r5.large", "r5.large", 2, {}),
    (Group, "batch", "c5.xlarge", 2, {}),
    (Karpenter, "lab/infer", "g5.48xlarge", 2, {"reserved": True}),
    *((Group, f"team-{n}", f"m6i.{n}xlarge", 2, {"reserved": n > 8}) for n in (2, 4, 8, 12, 16)),
    *((NodeGroup, f"lab/n{n}", f"c6i.{n}xlarge", 2, {"reserved": n > 4}) for n in (2, 4, 8)),
    *((Ray, f"tune/n{n}", f"r6i.{n}xlarge", 1, {}) for n in (2, 4)),
)
DENIABLE = (
    *("DescribeAutoScalingGroups", "DescribeScalingActivities", "DescribeInstances"),
    *("DescribeCapacityReservations", "DescribeLaunchTemplateVersions", "DescribeSubnets"),
    *("DescribePlacementGroups", "ListClusters", "LookupEvents", "*"),
)
IN_TEMPLATE = (pools.PLACEMENT, pools.TEMPLATE)


class Plot:
    def __init__(self, world, size, calm_minutes):
        """`calm_minutes` is the mean time between two faults of nodegap's own surroundings."""
        self.world, self.account, self.random = world, world.account, world.account.random
        self.done = Counter()
        self.silences = defaultdict(list)  # (from, until), by pool
        self.acknowledged = {}  # the time, by incident
        self.winding_down = False
        for kind, name, instance_type, nodes, options in FLEET[:size]:
            self.account.add(kind, name, instance_type, nodes, **options)
        threads = [*map(self._life_of, self.account.pools), self._on_call()]
        threads += [self._surroundings(calm_minutes), self._channel(calm_minutes)]
        self._waits = dict.fromkeys(threads, 3)

    def step(self):
        for thread, wait in self._waits.items():
            self._waits[thread] = wait - 1 if wait > 1 else next(thread)

    def _minutes(self, mean):
        return 1 + int(self.random.expovariate(1 / mean))

    def _life_of(self, pool):
        while True:
            yield self.random.randint(1, 12)
            for _ in range(self.random.randint(0, 3)):  # an autoscaler, at times down to zero
                if not pool.shortfall and not self.winding_down:
                    pool.resize(self.random.choice([0, *range(pool.size - 1, pool.size + 3)]))
                yield self.random.randint(1, 10)
            if not self.winding_down:
                yield from self._shortfall(pool)

    def _shortfall(self, pool):
        causes = [pools.QUOTA, pools.ADDRESSES, pools.TEMPLATE]
        causes += (
            [pools.PLACEMENT, pools.EXHAUSTED] * 2 if pool.reservation_id else [pools.CAPACITY]
        )
        causes += [pools.SUSPENDED] * isinstance(pool, Group)
        cause, luck = self.random.choice(causes), self.random.random()
        self._break(pool, cause)
        if self.random.random() < 0.3 and pool.obtained and cause != pools.EXHAUSTED:
            pool.lose(self.random.randint(1, 3))
        else:
            pool.resize(
                min(pool.size + 8, max(pool.size, pool.desired) + self.random.randint(1, 5))
            )
        yield from self._lasting(
            1 if luck < 0.1 else 300 if luck > 0.995 else self._minutes(10) + 2
        )
        twist = self.random.random()
        if twist < 0.1:
            self.done["fixes that do not help"] += 1
            pool.edit_template()
            yield from self._lasting(self.random.randint(5, 20))
        elif twist < 0.2 and cause != pools.QUOTA:
            self.done["fixes that meet another cause"] += 1
            self._mend(pool, cause)
            self._break(pool, cause := pools.QUOTA)
            yield from self._lasting(self.random.randint(10, 30))
        if self.random.random() < 0.15:
            self.done["requests withdrawn"] += 1
            pool.resize(self.random.choice([0, len(pool.nodes)]))
            yield self.random.randint(1, 25)
        self._mend(pool, cause)
        while pool.shortfall:
            yield 1
        yield self.random.randint(3, 25)

    def _lasting(self, minutes):
        for _ in range(minutes):
            if not self.winding_down:
                yield 1

    def _break(self, pool, cause):
        if cause == pools.EXHAUSTED:
            pool.slots = max(1, len(pool.nodes))
        else:
            pool.blockers.add(cause)
        if cause in IN_TEMPLATE:
            pool.edit_template()

    def _mend(self, pool, cause):
        pool.blockers.discard(cause)
        pool.slots = pool.size + 8
        if cause in IN_TEMPLATE:
            pool.edit_template()

    def _on_call(self):
        while True:
            yield self._minutes(12)
            ongoing = list(Incident.objects.filter(state="open").order_by("subject"))
            if not ongoing or self.winding_down or not self.world.running or self.world.skew:
                continue
            incident, now = self.random.choice(ongoing), timezone.now()
            if now != self.account.now:
                continue
            if self.random.random() < 0.7:
                self.done["acknowledgements"] += 1
                incidents.acknowledge(incident, "oncall")
                self.acknowledged[incident.pk] = now
            else:
                self.done["silences"] += 1
                until = now + timedelta(minutes=self.random.randint(5, 40))
                silence = Silence(pools=incident.subject, created_at=now, expires_at=until)
                actions.start_silence(silence)
                self.silences[incident.subject].append((now, until))

    def _channel(self, calm_minutes):
        inbox = self.world.inboxes[FLAKY]
        while True:
            yield self._minutes(2 * calm_minutes)
            if not self.winding_down:
                self.done["channel outages"] += 1
                inbox.fault = self.random.choice(["refuses", "times out"])
                yield self.random.choice([1, 2, 5, 10, 20, 60])
                inbox.fault = ""

    def _surroundings(self, calm_minutes):
        faults = (self._deny, self._omit, self._omit, self._jump, self._restart)
        while True:
            yield 2 + self._minutes(calm_minutes)
            if not self.winding_down:
                yield from self.random.choice(faults)()

    def _deny(self):
        self.done["denials"] += 1
        operation = self.random.choice(DENIABLE)
        self.account.refused = {operation: "ExpiredToken" if operation == "*" else "AccessDenied"}
        yield self.random.choice([1, 1, 2, 5, 15])
        self.account.refused = {}

    def _omit(self):
        """For one poll, AWS's lists miss some records."""
        self.done["inconsistent lists"] += 1
        now, fleet = self.account.now, self.account.pools
        names = [
            *(pool.reservation_id for pool in fleet if pool.reservation_id),
            *(pool.group for pool in fleet if isinstance(pool, Group)),
            *(n.id for p in fleet for n in p.nodes if now - n.launched_at < pools.MINUTE),
            *(x["ActivityId"] for at, _, x in self.account.activities if now - at < pools.MINUTE),
        ]
        self.account.omitted = {name for name in names if self.random.random() < 0.3}
        yield 1
        self.account.omitted = set()

    def _jump(self):
        """AWS refuses what is signed under a wrong clock, but one poll may slip through."""
        self.done["clock jumps"] += 1
        self.world.skew = timedelta(minutes=self.random.choice([480, 480, -480, 4, -4]))
        lasting = self.random.random() < 0.3 and abs(self.world.skew) > timedelta(minutes=15)
        self.account.refused = {"*": "RequestExpired"} if lasting else {}
        yield self.random.randint(2, 10) if lasting else 1
        self.world.skew, self.account.refused = timedelta(), {}

    def _restart(self):
        """The process dies while it holds the claim on a poll."""
        self.done["restarts"] += 1
        claims.take(self.world.scope.pk, even_if_not_due=True)
        self.world.running = False
        yield self.random.choice([1, 2, 4, 12, 30])
        self.world.running = True
