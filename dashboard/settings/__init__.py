"""Every setting comes from the environment; docs/settings.md lists them."""

from dashboard.settings.alerts import *  # noqa: F403
from dashboard.settings.base import *  # noqa: F403
from dashboard.settings.security import *  # noqa: F403
from dashboard.settings.sso import *  # noqa: F403
