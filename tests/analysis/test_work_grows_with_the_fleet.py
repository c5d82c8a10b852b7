"""Ten times the fleet may cost ten times the work. Work is counted in calls, and never timed."""

import cProfile
import pstats

import pytest

from benchmarks.fleet import fleet
from benchmarks.large_group import large_group
from capacity import launchers
from capacity.analysis.reservation_matches import MOST_ALIKE
from tests.support.accounts import Account, diagnose_documents, no_capacity, target

QUOTA = "You have requested more vCPU capacity than your current vCPU limit of 192 allows."


def calls(documents):
    def work():
        diagnosis = diagnose_documents(documents)
        for pool in diagnosis.snapshot.pools:
            launchers.history(diagnosis.snapshot, pool)
        assert diagnosis.causes() and not any(entry.crashed for entry in diagnosis.not_checked)

    work()  # fills the caches that a process fills once
    with cProfile.Profile() as profile:
        work()
    return pstats.Stats(profile).total_calls


def short_pools(number, error):
    account = Account()
    for n in range(number):
        account.reservation(total=4, free=2, id=f"cr-{n}")
        account.group(4, name=f"pool-{n}", template=target(f"cr-{n}"))
        account.members(2, slot=f"cr-{n}")
        account.fails(error)
    return account.documents()


LOADS = {
    "idle reservations": lambda n: list(fleet(8 * n, idle=4 * n).values()),
    "pools that a placement group blocks": lambda n: list(fleet(3 * n, short_every=1).values()),
    "pools without capacity": lambda n: short_pools(4 * n, no_capacity()),
    "pools over a quota": lambda n: short_pools(4 * n, QUOTA),
    "one large group": lambda n: list(large_group(40 * n).values()),
}


@pytest.mark.parametrize("load", LOADS)
def test_ten_times_the_load_takes_at_most_ten_times_the_calls(load):
    assert calls(LOADS[load](10)) <= 10.5 * calls(LOADS[load](1))


def test_a_reservation_that_its_own_pool_cannot_fill_is_still_offered_to_another():
    account = Account()
    account.reservation(total=8, free=6)
    account.group(2, name="owner", template=target())
    account.members(2, slot="cr-1")
    account.group(4, name="short")
    account.fails(no_capacity())
    assert account.diagnose().causes()["short"].rule == "reservation-not-targeted"


def test_a_pool_is_offered_a_few_alike_reservations_and_every_idle_slot_is_still_priced():
    account = Account()
    for n in range(1, 9):
        account.reservation(total=n, free=n, id=f"cr-{n}")
    account.reservation(total=20, free=20, id="cr-windows", InstancePlatform="Windows")
    account.group(40)
    account.members(40)
    findings = account.diagnose().findings
    offered = {f.reservation_id for f in findings if f.rule == "reservation-not-targeted"}
    assert offered == {f"cr-{8 - n}" for n in range(MOST_ALIKE)}
    assert sum(finding.idle_slots for finding in findings) == sum(range(9)) + 20
