from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from capacity.analysis.ray.packing import Supply, pack


def cpus(*pairs):
    return [({"CPU": size}, count) for size, count in pairs]


def brute_force(bundles, supplies, strategy, max_workers):
    needs = [bundle for bundle, count in bundles for _ in range(count)]
    nodes = [supply for supply in supplies for _ in range(supply.count)]
    for choice in product(range(len(nodes)), repeat=len(needs)):
        used = set(choice)
        if len(used) != {"STRICT_PACK": 1, "STRICT_SPREAD": len(needs)}.get(strategy, len(used)):
            continue
        if sum(nodes[i].worker for i in used) <= max_workers and all(
            sum(need[name] for need, at in zip(needs, choice, strict=True) if at == i) <= room
            for i in used
            for name, room in nodes[i].resources.items()
        ):
            return True
    return False


def sizes(least, most):
    return st.fixed_dictionaries(
        {"CPU": st.integers(least, most), "GPU": st.integers(0, most // 3)}
    )


@settings(max_examples=300)
@given(
    st.lists(st.tuples(sizes(0, 5), st.integers(1, 2)), min_size=1, max_size=3),
    st.lists(st.builds(Supply, sizes(3, 9), st.integers(0, 2), st.booleans()), max_size=2),
    st.sampled_from([None, "PACK", "SPREAD", "STRICT_PACK", "STRICT_SPREAD"]),
    st.integers(0, 4),
)
def test_the_verdict_is_that_of_brute_force(bundles, supplies, strategy, max_workers):
    wanted = brute_force(bundles, supplies, strategy, max_workers)
    assert pack(bundles, supplies, strategy, max_workers).fits is wanted


@settings(max_examples=150)
@given(st.lists(st.integers(2, 7), min_size=3, max_size=6))
def test_nearly_full_nodes_agree_with_brute_force(needs):
    bundles = cpus(*((size, 1) for size in needs))
    supplies = [Supply({"CPU": sum(needs) // 3 + extra}, 1) for extra in (0, 1, 1)]
    assert pack(bundles, supplies).fits is brute_force(bundles, supplies, None, 3)


@pytest.mark.parametrize(
    ("bundles", "strategy", "proof"),
    [
        (cpus((9, 1)), None, "bundle"),
        (cpus((3, 3)), "STRICT_PACK", "sum"),
        (cpus((1, 3)), "STRICT_SPREAD", "spread"),
        (cpus((1, 17)), None, "total"),
        (cpus((5, 3)), None, "slots"),
        (cpus((7, 1), (3, 3)), None, "search"),
    ],
)
def test_each_refusal_names_its_proof(bundles, strategy, proof):
    verdict = pack(bundles, [Supply({"CPU": 8}, 2)], strategy)
    assert (verdict.fits, verdict.proof) == (False, proof)


def test_a_packing_that_first_fit_misses_is_found_and_a_spent_budget_proves_nothing():
    bundles = cpus((4, 5), (3, 10), (2, 25))
    supplies = [Supply({"CPU": 2}, 10), Supply({"CPU": 8}, 10)]
    assert pack(bundles, supplies).fits is True
    assert pack(bundles, supplies, budget=50).fits is None


def test_fractions_add_up_without_rounding_error():
    assert pack(cpus((0.1, 7), (0.3, 1)), [Supply({"CPU": 1}, 1)], "STRICT_PACK").fits
