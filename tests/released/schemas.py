"""The JSON Schema of each class that the database holds, and examples that fill a schema."""

from pydantic import TypeAdapter

from capacity.analysis.readiness import Checklist
from capacity.core.coverage import FetchStatus
from capacity.core.findings import Finding, NotChecked
from capacity.core.pools import Pool
from capacity.core.resources import Rate, Reservation
from capacity.core.setting_changes import SettingChange
from dashboard.channels.message import Message
from dashboard.services.alerts.decision import Told
from dashboard.services.alerts.facts import Facts
from dashboard.stored import records, upgrades

# By the names that released schemas use, which stay when a class is renamed.
STORED = {
    "checklist": Checklist,
    "collection-header": records.CollectionHeader,
    "facts": Facts,
    "fetch-status": FetchStatus,
    "finding": Finding,
    "incident-evidence": records.IncidentEvidence,
    "message": Message,
    "next-cause": records.NextCause,
    "not-checked": NotChecked,
    "outage-notice": records.OutageNotice,
    "pending-error": records.PendingError,
    "pool": Pool,
    "rate": Rate,
    "reservation": Reservation,
    "setting-change": SettingChange,
    "told": Told,
}
SCALARS = {"string": "text", "integer": 3, "number": 2.5, "boolean": True, "null": None}
FORMATS = {"date-time": "2026-01-02T03:04:05Z", "duration": "PT1H"}


def schemas():
    keyed = [(name, "validation", TypeAdapter(kind)) for name, kind in STORED.items()]
    roots, definitions = TypeAdapter.json_schemas(keyed)
    roots = {name: schema for (name, _), schema in roots.items()}
    return {"version": upgrades.current_version(), "roots": roots, **definitions}


def examples(released, name):
    """Between them they hold every field, every enum value, and null wherever it is allowed."""
    definitions = released["$defs"]

    def fill(schema, choice, null_from, depth=0):
        def inner(child):
            return fill(child, choice, null_from, depth + 1)

        if "$ref" in schema:
            return fill(definitions[schema["$ref"].rpartition("/")[2]], choice, null_from, depth)
        if options := schema.get("anyOf"):
            return fill(options[-1 if depth >= null_from else 0], choice, null_from, depth)
        if values := schema.get("enum"):
            return values[choice % len(values)]
        if "properties" in schema:
            return {key: inner(child) for key, child in schema["properties"].items()}
        if schema["type"] == "object":
            key = inner(schema["propertyNames"]) if "propertyNames" in schema else "key"
            return {key: inner(schema["additionalProperties"])}
        if schema["type"] == "array":
            return [inner(child) for child in schema.get("prefixItems") or [schema["items"]]]
        return FORMATS.get(schema.get("format"), SCALARS[schema["type"]])

    root = released["roots"][name]
    most_values = max(len(schema.get("enum", ())) for schema in definitions.values())
    yield from (fill(root, choice, 99) for choice in range(most_values))
    yield from (fill(root, 0, depth) for depth in range(8))
