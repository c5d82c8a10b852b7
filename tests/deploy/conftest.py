from tests.support.installation import site  # noqa: F401
from tests.support.servers import broker, postgres  # noqa: F401
