"""One seed, from a calm account through its faults and back to calm."""

from collections import Counter
from dataclasses import dataclass

from dashboard.models import Incident
from tests.simulation.oracle import Oracle
from tests.simulation.plot import Plot
from tests.simulation.world import simulated

LONGEST_WIND_DOWN = 120  # minutes


@dataclass
class Result:
    faults: list  # (kind, text) for each thing that nodegap got wrong
    counts: Counter
    delays: dict  # from a shortfall's start to its alert, by kind of launcher


def simulate(seed, minutes, pools=None, calm_minutes=15):
    with simulated(seed) as world:
        plot = Plot(world, pools, calm_minutes)
        oracle, polls = Oracle(world, plot), 0
        for minute in range(minutes + LONGEST_WIND_DOWN):
            plot.winding_down = minute >= minutes
            plot.step()
            polls += world.step() is not None
            oracle.check()
            if plot.winding_down and not Incident.objects.filter(state="open").exists():
                break
        else:
            oracle.fault("lost recovery", "an incident is still open at the end")
    shortfalls = sum(len(pool.shortfalls) for pool in world.account.pools)
    heard = Counter(f"messages: {heard.kind}" for heard in world.inbox.heard)
    counts = Counter(minutes=minute + 1, polls=polls, shortfalls=shortfalls) + plot.done + heard
    return Result(oracle.faults, counts, oracle.delays)
