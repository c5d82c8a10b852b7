from tests.support.incident_reports import at_once  # noqa: F401
