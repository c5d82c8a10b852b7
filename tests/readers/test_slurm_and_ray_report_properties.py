"""Seeded properties of the parsers of Slurm's output, ParallelCluster's logs and `ray status`."""

import random
from itertools import groupby

import pytest

from capacity.core.documents import InputError
from capacity.readers.assemble import assemble
from capacity.readers.load import load_bytes
from capacity.readers.parallelcluster.node_names import nodes_in
from capacity.rules import diagnose
from tests.launchers.test_parallelcluster_reports import failed_resume, log
from tests.support.cases import AT, case_input

SAMPLES = [
    log(*failed_resume(9), *failed_resume(3)),
    (case_input("slurm-static-nodes-missing") / "sinfo.txt").read_text(),
    (case_input("ray-no-gpu-capacity") / "status.txt").read_text(),
    "NodeName=a-st-b-1 Arch=x\n State=DOWN+CLOUD\n Reason=(Code:X)y [root@2026-03-02T11:58:00]\n",
]


def pools(text):
    (snapshot,) = assemble(load_bytes("saved.txt", text.encode()).documents, AT)
    assert not [entry for entry in diagnose(snapshot).not_checked if entry.crashed]
    return [(pool.name, pool.requested, pool.unfilled) for pool in snapshot.pools]


def test_ranges_and_single_names_give_the_same_nodes():
    rng = random.Random(1)
    for _ in range(200):
        queue, name = (
            "-".join(rng.choices(["gpu", "a1", "9x"], k=rng.randint(1, 3))) for _ in "ab"
        )
        prefix = f"{queue}-{rng.choice(['st', 'dy'])}-{name}-"
        numbers = sorted(rng.sample(range(1, 40), rng.randint(1, 30)))
        runs = [
            [n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])
        ]
        ranges = ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)
        (found,) = nodes_in(f"{prefix}[{ranges}]")
        assert (found.resource, sorted(found.numbers)) == (f"{queue}/{name}", numbers)
        assert nodes_in(str([f"{prefix}{n}" for n in numbers])) == [found]


@pytest.mark.parametrize("sample", SAMPLES, ids=["log", "sinfo", "ray", "scontrol"])
def test_a_prompt_and_line_ends_change_nothing(sample):
    assert pools(sample)
    assert pools(f"[me@head ~]$ cat x\n{sample}\n$ ".replace("\n", " \r\n")) == pools(sample)


@pytest.mark.parametrize("sample", SAMPLES, ids=["log", "sinfo", "ray", "scontrol"])
def test_damaged_text_is_read_or_skipped_and_never_breaks_a_reader(sample):
    rng = random.Random(2)
    for _ in range(100):
        text = sample
        for _ in range(rng.randint(1, 4)):
            start = rng.randrange(len(text))
            junk = rng.choice(["", "9" * 12, "[", "-", "\n", ")", "é", "0"])
            text = text[:start] + junk + text[start + rng.randint(0, 5) :]
        try:
            pools(text)
        except InputError as error:
            assert "nothing here is" in str(error) or "saved.txt:1" in str(error), text
            assert "a format that nodegap cannot read" not in str(error), text
