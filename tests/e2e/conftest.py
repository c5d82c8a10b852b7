from tests.support.alert_peers import mailbox, slack  # noqa: F401
from tests.support.alert_world import no_waiting, world  # noqa: F401
from tests.support.browser import browser, page, visit  # noqa: F401
from tests.support.installation import site  # noqa: F401
from tests.support.pagerduty import pagerduty  # noqa: F401
from tests.support.reserved import clock, read  # noqa: F401
from tests.support.servers import broker, postgres  # noqa: F401
