import csv
from pathlib import Path
from statistics import mean

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capacity.analysis.kubernetes.allocatable import estimate
from capacity.core import catalogue
from capacity.core.kubernetes.quantities import GIB, MIB, amount, spell, spelled_exactly
from capacity.core.pools import NodeSettings

with (Path(__file__).parent.parent / "data/allocatable.csv").open() as table:
    MEASURED = list(csv.DictReader(table))


def estimated(row):
    family = "Bottlerocket" if row["os"].startswith("Bottlerocket") else "AL2023"
    info = catalogue.instance_type(row["instance_type"])
    return estimate(info, NodeSettings(ami_family=family), int(row["hugepages_mib"]) * MIB)


def big(**settings):
    return estimate(catalogue.instance_type("r7i.16xlarge"), NodeSettings(**settings))


@pytest.mark.parametrize("row", MEASURED, ids=lambda row: row["instance_type"])
def test_a_measured_node_lies_within_the_band(row):
    size = estimated(row)
    assert size.memory.band.low <= int(row["allocatable_memory_ki"]) * 1024 <= size.memory.band.high
    assert size.cpu.band.likely == int(row["allocatable_cpu_m"])


def test_the_mean_error_is_under_one_percent():
    ratios = [
        estimated(r).memory.band.likely / 1024 / int(r["allocatable_memory_ki"]) for r in MEASURED
    ]
    assert mean(abs(ratio - 1) for ratio in ratios) < 0.01


def test_karpenters_model_gives_the_figure_in_its_docs():
    assert big().karpenter_memory == 476504 * MIB


def test_max_pods_changes_the_reservation_only_on_bottlerocket():
    default = big().memory.band.likely
    assert big(ami_family="AL2023", max_pods=110).memory.band.likely == default
    freed = (737 - 110) * 11 * MIB
    assert big(ami_family="Bottlerocket", max_pods=110).memory.band.likely == default + freed


def test_stated_reservations_replace_the_defaults():
    size = big(
        kube_reserved={"memory": "1Gi", "cpu": "1"},
        system_reserved={"memory": "2Gi"},
        eviction_hard={"memory.available": "100%"},
    )
    assert size.memory.band.likely == big().memory.band.likely + (8362 + 100) * MIB - 3 * GIB
    assert size.cpu.band.high == 63_000


@pytest.mark.parametrize("settings", [{"kubelet_known": False}, {"kube_reserved": {"cpu": "x*2"}}])
def test_an_unknown_kubelet_might_reserve_nothing(settings):
    assert 500 * GIB < big(**settings).memory.band.high < 512 * GIB
    assert big(**settings).cpu.band.high == 64_000


@given(st.sampled_from(catalogue.type_names()), st.sampled_from(["AL2023", "Bottlerocket"]))
def test_every_band_is_ordered_and_below_nominal(name, family):
    size = estimate(catalogue.instance_type(name), NodeSettings(ami_family=family))
    for budget in (size.cpu, size.memory):
        assert 0 <= budget.band.low <= budget.band.likely <= budget.band.high <= budget.nominal


@pytest.mark.parametrize(
    ("resource", "written", "value"),
    [
        *(("memory", w, 129_000_000) for w in ("129M", "129e6", "1.29E+8", 129e6, "+129000k")),
        *(("memory", w, GIB // 2) for w in ("512Mi", ".5Gi", "524288Ki", "536870912000m")),
        ("memory", "1E", 10**18),
        ("memory", "100m", 1),
        *(("cpu", w, 500) for w in ("500m", 0.5, "5e-1", "500000u", "500000000n")),
        ("cpu", "0.0001", 1),
        ("cpu", 0.07, 70),
    ],
)
def test_quantities_in_every_spelling(resource, written, value):
    assert amount(resource, written) == value


@pytest.mark.parametrize("written", ["500GB", "5 Gi", "1K", "", None, True, "-1", "1e999", "${X}"])
def test_other_text_is_no_quantity(written):
    with pytest.raises(ValueError, match="not a quantity"):
        amount("memory", written)


@given(
    st.sampled_from(["cpu", "memory", "nvidia.com/gpu"]),
    st.integers(0, 2**50),
    st.sampled_from([None, "1Gi", "1Ti", "1M", "1k", "1", "1m", "1e9"]),
)
def test_a_spelled_quantity_is_valid_and_never_rounds_up(resource, value, like):
    assert amount(resource, spell(resource, value, like)) <= value
    assert amount(resource, spelled_exactly(resource, value, like)) == value
