"""A few short seeds. `make simulation` runs a thousand shortfalls."""

import pytest
from django.test import override_settings

from tests.simulation.oracle import Oracle
from tests.simulation.plot import Plot
from tests.simulation.pools import QUOTA
from tests.simulation.run import simulate
from tests.simulation.world import simulated

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.mark.parametrize("seed", [1, 2])
def test_channels_and_pages_tell_the_truth(seed):
    result = simulate(seed, minutes=35, pools=4, calm_minutes=10)
    assert result.faults == []
    assert result.counts["messages: opened"] and result.counts["messages: ended"]


def test_the_oracle_notices_a_lost_alert():
    with simulated() as world, override_settings(PENDING_SECONDS=3600):
        oracle = Oracle(world, Plot(world, size=1, calm_minutes=1))
        world.account.pools[0].blockers.add(QUOTA)
        world.account.pools[0].lose(3)
        for _ in range(9):
            world.step()
            oracle.check()
    assert {kind for kind, _ in oracle.faults} == {"lost alert"}
