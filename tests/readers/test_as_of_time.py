"""Saved files are judged as of their own time, not today's."""

from capacity.core.documents import Document
from capacity.readers.assemble import assemble
from capacity.rules import diagnose
from tests.support.accounts import Account, ago, target


def test_a_block_that_was_active_when_saved_has_not_expired():
    account = Account()
    account.reservation(free=0, ReservationType="capacity-block", EndDate=ago(-3000))
    market = {"InstanceMarketOptions": {"MarketType": "capacity-block"}}
    account.group(4, template=target() | market)
    account.members(4, slot="cr-1", InstanceLifecycle="capacity-block")
    documents = [Document(f"{n}.json", data) for n, data in enumerate(account.documents())]

    (snapshot,) = assemble(documents, None)  # today is long after the Block's end

    assert snapshot.at.isoformat() == ago(200)
    assert snapshot.reservations["cr-1"].state == "active"
    assert "reservation-inactive" not in {finding.rule for finding in diagnose(snapshot).findings}
