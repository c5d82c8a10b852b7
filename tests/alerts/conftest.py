import pytest

from tests.support.alert_peers import mailbox, slack
from tests.support.alert_world import world

__all__ = ["mailbox", "slack", "world"]


@pytest.fixture(autouse=True)
def no_waiting(settings):
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0
    settings.DIGEST_HOUR = None
    settings.BASE_URL = "https://nodegap.example.com"
