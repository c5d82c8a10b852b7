"""Stored JSON opens whole or fails loudly, whichever version wrote it."""

import copy
import json
import re
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from capacity.core.findings import Finding
from capacity.core.pools import Pool
from capacity.core.resources import Rate
from dashboard.services.alerts.facts import Facts
from dashboard.stored import VERSION_KEY, StoredValueError, from_json, to_json, upgrades
from tests.released.schemas import STORED, examples, schemas
from tests.released.test_released_formats import within

ROOT = Path(__file__).resolve().parents[2]
RELEASED = {
    path.parent.name: json.loads(path.read_text())
    for path in sorted(ROOT.glob("tests/released/*/schemas.json"))
}
FIRST = RELEASED["0.1.0"]


@dataclass
class Part:
    size: int | None = None


@dataclass
class Whole:
    one: Part | None = None
    many: list[Part] = field(default_factory=list)
    pair: tuple[str, Part] | None = None
    named: dict[str, tuple[Part, ...]] = field(default_factory=dict)
    count: int = 0


@pytest.mark.parametrize(
    ("release", "name"), [(key, name) for key, found in RELEASED.items() for name in found["roots"]]
)
def test_whatever_a_release_could_store_opens_whole(release, name):
    """If this fails, a stored class has changed: add a step in dashboard/stored/upgrades.py."""
    kind, version = STORED[name], RELEASED[release]["version"]
    adapter = TypeAdapter(kind)
    for example in examples(RELEASED[release], name):
        value = from_json(kind, example | ({VERSION_KEY: version} if version else {}))
        kept = adapter.dump_python(value, mode="json")
        assert within(upgrades.upgrade(kind, example, version), kept)


def test_every_class_that_is_read_has_its_schema_checked():
    source = "".join(path.read_text() for path in ROOT.glob("dashboard/**/*.py"))
    read = set(re.findall(r"from_json\(\s*(?:\w+\.)*([A-Z]\w*),", source))
    assert read == {kind.__name__ for kind in STORED.values()}


def test_each_step_names_a_stored_class():
    assert {step.class_name for step in upgrades.STEPS} <= schemas()["$defs"].keys()


def test_what_is_written_carries_its_version_and_reads_back():
    finding = from_json(Finding, next(examples(FIRST, "finding")))
    data = to_json(finding)
    assert data[VERSION_KEY] == len(upgrades.STEPS)
    assert from_json(Finding, data) == finding


def test_a_queued_alert_of_the_first_release_keeps_its_alternative_capacity():
    data = next(examples(FIRST, "facts")) | {"rescue": ["4 idle slots"]}
    assert from_json(Facts, data).alternatives == ("4 idle slots",)


def test_a_pool_is_stored_without_its_history():
    pool = from_json(Pool, next(examples(FIRST, "pool")))
    data = to_json(pool)
    assert pool.activities and data.keys().isdisjoint(
        {"activities", "attempts", "terminations", "traits"}
    )
    instances = [replace(instance, tags={}) for instance in pool.instances]
    assert from_json(Pool, data) == replace(pool, activities=[], instances=instances)


@pytest.mark.parametrize(
    ("kind", "data", "words"),
    [
        (Whole, {"cuont": 1}, "cuont: Unexpected"),
        (Whole, {"many": [{"sise": 1}]}, "many.0.sise: Unexpected"),
        (Rate, {"source": "list"}, "usd_per_hour: Field required"),
        (Whole, {VERSION_KEY: 10_000}, "A later version of nodegap stored this Whole"),
    ],
)
def test_a_value_that_does_not_fit_is_refused(kind, data, words):
    with pytest.raises(StoredValueError, match=words):
        from_json(kind, data)


def test_steps_reach_nested_records_in_order_and_only_from_their_version(monkeypatch):
    doubled = upgrades.Step("Part", lambda record: {"size": record["size"] * 2})
    steps = [upgrades.rename("Part", "count", "size"), upgrades.remove("Whole", "gone"), doubled]
    monkeypatch.setattr(upgrades, "STEPS", steps)
    part = {"count": 1}
    old = {"one": part, "many": [part], "pair": ["a", part], "named": {"a": [part]}}
    old |= {"count": 7, "gone": 1}
    untouched, two = copy.deepcopy(old), Part(2)

    whole = from_json(Whole, old)
    assert whole == Whole(two, [two], ("a", two), {"a": (two,)}, count=7)
    assert old == untouched
    assert from_json(Whole, to_json(whole)) == whole
    assert from_json(Part, {VERSION_KEY: 2, "size": 2}) == Part(4)
