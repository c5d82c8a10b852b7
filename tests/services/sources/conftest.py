import pytest

from tests.support.alert_peers import slack  # noqa: F401
from tests.support.alert_world import no_waiting  # noqa: F401
from tests.support.polls import quick_retries  # noqa: F401
from tests.support.roles import operator  # noqa: F401


@pytest.fixture(autouse=True)
def at_once(transactional_db, no_waiting, quick_retries):  # noqa: F811
    pass
