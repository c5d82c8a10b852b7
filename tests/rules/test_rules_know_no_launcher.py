import ast
from pathlib import Path

import pytest

import capacity.rules

SOURCES = sorted(Path(capacity.rules.__file__).parent.rglob("*.py"))


def launcher_details(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.alias) and node.name == "PoolKind":
            yield "PoolKind"
        elif isinstance(node, ast.Attribute):
            # Workloads have a kind too, so the kind is judged by what it is asked of.
            of_a_pool = "pool" in ast.unparse(node.value).rpartition(".")[2].lower()
            if node.attr == "activities" or (node.attr == "kind" and of_a_pool):
                yield ast.unparse(node)


def test_no_rule_asks_for_a_pools_kind_or_its_scaling_activities():
    found = {path.name: [*launcher_details(path.read_text())] for path in SOURCES}
    assert len(found) > 20
    assert {name: details for name, details in found.items() if details} == {}


@pytest.mark.parametrize(
    "source", ["pool.kind", "match.pool.kind", "p.activities", "from a import PoolKind"]
)
def test_the_check_sees(source):
    assert [*launcher_details(source)]
