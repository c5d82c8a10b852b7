"""Input that expands ends as a refusal or as "not checked", and real sizes are still checked."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from capacity.readers import budget
from tests.support import expanding
from tests.support.config_files import diagnose_files, found, read_files


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_known_and_made_inputs_stop_growing():
    """In a process of its own, whose cap on memory turns a miss into a failure."""
    command = [sys.executable, "-m", expanding.__name__, "24", "40000"]
    root = Path(__file__).parents[2]
    run = subprocess.run(command, capture_output=True, text=True, cwd=root, timeout=150)
    assert run.returncode == 0, run.stdout[-300:] + run.stderr[-2000:]
    results = {line["name"]: line for line in map(json.loads, run.stdout.splitlines())}
    assert {results[name]["outcome"] for name in expanding.KNOWN} == {"refused", "not checked"}
    assert not [line for line in results.values() if line["outcome"].startswith("failed")]
    assert max(line["peak_mib"] for line in results.values()) < 150


def test_work_that_is_refused_costs_only_its_own_value():
    files = expanding.terraform('instance_types = ["m5.large"]\n labels = { a = range(999999999) }')
    snapshot = read_files(files)
    assert [pool.instance_types for pool in snapshot.pools] == [["m5.large"]]
    assert any(budget.TOO_COSTLY in entry.reason for entry in snapshot.unresolved)


def test_one_root_that_explodes_does_not_starve_the_next(monkeypatch):
    monkeypatch.setattr(budget, "RESERVE_STEPS", 20_000)
    good = expanding.GROUP % 'instance_types = ["m5.large"]' + "# a comment\n" * 20
    files = {"a/main.tf": expanding.KNOWN["loops"]["main.tf"], "b/main.tf": good}
    assert ["m5.large"] in [pool.instance_types for pool in read_files(files).pools]


def test_three_hundred_node_groups_are_within_the_budget():
    groups = '{ for i in range(300) : "g${i}" => { instance_types = ["m5.large", "m6i.large"] } }'
    snapshot = read_files({"main.tf": expanding.EKS % f"eks_managed_node_groups = {groups}"})
    assert (len(snapshot.pools), snapshot.unresolved) == (300, [])


@pytest.mark.parametrize(
    "pattern",
    [
        r"^[a-z0-9]{1,80}$",
        r"(?i)^(?!xn--)([a-z\-]{1,40}\.){0,3}[a-z]+$",
        r"[\p{Alnum}_.:/=+\-@]+",
        r"([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})|[][a-z]*",
    ],
)
def test_ordinary_patterns_are_still_tried(pattern):
    assert found(diagnose_files(expanding.pattern(pattern)), "derived-name-invalid")
