import pytest

from tests.simulation.world import simulated


@pytest.fixture
def world(transactional_db):
    """An empty simulated account, polled once a minute with the default timings."""
    with simulated() as made:
        yield made
