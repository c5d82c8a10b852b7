from dashboard.models.access import *  # noqa: F403
from dashboard.models.alerts import *  # noqa: F403
from dashboard.models.history import *  # noqa: F403
from dashboard.models.incidents import *  # noqa: F403
from dashboard.models.ledger import *  # noqa: F403
from dashboard.models.resources import *  # noqa: F403
from dashboard.models.sources import *  # noqa: F403
