from tests.support.alert_peers import slack  # noqa: F401
from tests.support.reserved import clock, read  # noqa: F401
