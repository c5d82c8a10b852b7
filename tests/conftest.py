import gc

import pytest
from hypothesis import HealthCheck, is_hypothesis_test, settings

from tests.support.cases import AT, case_input
from tests.support.isolation import isolate

isolate()
gc.set_threshold(50_000, 20, 20)  # with everything imported, each full collection is slow
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

LONGEST = ("e2e/", "test_stories", "collect/")
SERVERS = {"db", "transactional_db", "replay", "moto", "plane", "postgres", "browser"}  # fixtures


def is_slow(item):
    needs_server = SERVERS & {*item.fixturenames} or item.get_closest_marker("django_db")
    return needs_server or is_hypothesis_test(item.obj)


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    """Marks what `make test-fast` leaves out. Long files go first, so workers finish together."""
    for item in filter(is_slow, items):
        item.add_marker(pytest.mark.slow)
    yield
    items.sort(key=lambda item: not any(mark in item.nodeid for mark in LONGEST))


@pytest.fixture
def replay(monkeypatch):
    """AWS on loopback. `replay.show(case, ...)` serves cases, with their times moved to now."""
    import threading

    from capacity.aws_calls import CLOUDTRAIL
    from tests.support.replay import Replay

    # Two calls a second would add a second to every poll. The rate has a test of its own.
    monkeypatch.setitem(vars(CLOUDTRAIL), "burst", 10_000)
    server = Replay(as_of=AT.isoformat())
    server.show = lambda *cases, **options: server.configure(
        folders=[case_input(case) for case in cases], **options
    )
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    monkeypatch.setenv("AWS_ENDPOINT_URL", server.url)
    monkeypatch.setenv("AWS_DEFAULT_REGION", "us-east-1")
    yield server
    server.shutdown()
    server.server_close()
