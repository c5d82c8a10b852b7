import pytest

from tests.support.accounts import Account, no_capacity

BIG, SMALL = "m5.2xlarge", "m5.xlarge"


def pool(types, running, mix=None, prices=None):
    account = Account()
    account.group(1, types=types, mix=mix)
    account.members(1, type=running)
    for name, usd in (prices or {}).items():
        account.price(name, usd)
    return account


@pytest.mark.parametrize(("price", "costly"), [(0.3, True), (0.29, False)])
def test_half_as_much_again_is_costly(price, costly):
    account = pool([BIG, SMALL], BIG, prices={BIG: price, SMALL: 0.2})
    assert account.verdicts() == ["warning type-order-costly"] * costly


@pytest.mark.parametrize(
    ("types", "costly"),
    [
        ([BIG, SMALL], True),
        (["r5.xlarge", "c5.xlarge"], False),
        (["zz9.8xlarge", "zz9.2xlarge"], True),
    ],
)
def test_sizes_stand_in_for_prices(types, costly):
    assert pool(types, types[0]).verdicts() == ["warning type-order-costly"] * costly


def test_a_strategy_that_buys_nothing_is_not_costly():
    assert pool([BIG, SMALL], BIG, {"OnDemandPercentageAboveBaseCapacity": 0}).verdicts() == []


def test_a_reserved_type_may_stand_first():
    account = Account()
    account.reservation(total=1, free=0, match="open", InstanceType=BIG)
    account.group(1, types=[BIG, SMALL])
    account.members(1, type=BIG, slot="cr-1")
    assert account.verdicts() == []


@pytest.mark.parametrize(("later", "severity"), [(BIG, "warning"), ("m5a.xlarge", "info")])
def test_a_fallback_warns_only_when_much_dearer(later, severity):
    finding = pool([SMALL, later], later).finding("type-fallback")
    assert finding.severity == severity
    assert any("AWS recorded no reason" in item.text for item in finding.evidence)


def test_a_fallback_gives_the_reason_that_aws_recorded():
    account = pool([SMALL, BIG], BIG)
    account.fails(no_capacity(SMALL), 201)
    assert no_capacity(SMALL) in [item.text for item in account.finding("type-fallback").evidence]


@pytest.mark.parametrize(
    ("strategy", "rules"),
    [("lowest-price", ["priority-ignored"]), ("prioritized", ["type-fallback"])],
)
def test_a_later_type_is_no_fallback_where_order_is_ignored(strategy, rules):
    account = pool([SMALL, BIG], BIG, {"OnDemandAllocationStrategy": strategy})
    assert [finding.rule for finding in account.diagnose().findings] == rules
