"""Slow-moving data about what the account uses: zones, images, types, prices and quotas."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Any

from capacity.collect.aws.calls import Call, Record
from capacity.collect.aws.client import Answer, Client
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.shelf import Outcome, Shelf
from capacity.core.coverage import Status
from capacity.core.platforms import priced_platform

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
IN_TROUBLE = timedelta(minutes=5)
PRICES_EACH_POLL = 40
MOST_USAGE_CALLS = 20
_NO_PRICE_LIST = ("cn-", "us-gov-", "us-iso", "eu-isoe-", "eusc-")
_PRICE_ATTRIBUTES = (
    "instanceType",
    "regionCode",
    "operatingSystem",
    "preInstalledSw",
    "tenancy",
    "capacitystatus",
    "licenseModel",
    "marketoption",
)
_OVER = ("expired", "cancelled", "failed", "payment-failed", "unsupported")


@dataclass(frozen=True)
class Reference:
    client: Client
    now: datetime
    trouble: bool  # some pool is short
    changed: bool  # a pool, template or reservation is not as the last poll saw it

    def zones(self, memory: Record | None) -> Outcome:
        shelf = self._shelf(memory, ["all"])
        shelf.refresh_each(shelf.due(HOUR), lambda _: self.client.read(Call.ZONES))
        return shelf.outcome(Call.ZONES)

    def images(self, memory: Record | None, ids: list[str]) -> Outcome:
        options = {"IncludeDeprecated": True, "IncludeDisabled": True}
        return self._by_filter(Call.IMAGES, memory, ids, ("image-id", "ImageId"), **options)

    def instance_types(self, memory: Record | None, names: list[str]) -> Outcome:
        selector = ("instance-type", "InstanceType")
        return self._by_filter(Call.INSTANCE_TYPES, memory, names, selector)

    def offerings(self, memory: Record | None, names: list[str]) -> Outcome:
        selector = ("instance-type", "InstanceType")
        options = {"LocationType": "availability-zone"}
        return self._by_filter(Call.OFFERINGS, memory, names, selector, **options)

    def prices(self, memory: Record | None, names: list[str]) -> Outcome:
        if self.client.region.startswith(_NO_PRICE_LIST):
            reason = f"The AWS price list is not read for {self.client.region}."
            return Outcome(Call.PRICES, error=CallError(Status.ABSENT, Call.PRICES.action, reason))
        shelf = Shelf(memory, names, self.now)
        if self.changed and self.trouble:
            shelf.expire(shelf.keys_where(lambda found: not found))
        due = sorted(shelf.due(DAY), key=lambda name: name in (memory or {}))
        shelf.refresh_each(due[:PRICES_EACH_POLL], self._price)
        if waiting := [name for name in due[PRICES_EACH_POLL:] if name not in (memory or {})]:
            reason = f"The prices of {len(waiting)} more types come with the next polls."
            shelf.error = shelf.error or CallError(Status.PARTIAL, Call.PRICES.action, reason)
        return shelf.outcome(Call.PRICES)

    def quotas(self, memory: Record | None) -> Outcome:
        shelf = Shelf(memory, ["ec2"], self.now)
        if self.changed and self.trouble:
            shelf.expire(["ec2"])
        shelf.refresh_each(shelf.due(IN_TROUBLE if self.trouble else HOUR), self._quotas)
        return shelf.outcome(Call.QUOTAS)

    def reservation_groups(self, memory: Record | None, reservations: list[Record]) -> Outcome:
        live = [r["CapacityReservationId"] for r in reservations if r.get("State") not in _OVER]
        shelf = Shelf(memory, live, self.now)
        shelf.expire_oldest(1 / 30, at_least=5)
        shelf.refresh_each(shelf.due(HOUR), partial(self._about, Call.RESERVATION_GROUPS))
        return shelf.outcome(Call.RESERVATION_GROUPS)

    def reservation_usage(self, memory: Record | None, ids: list[str]) -> Outcome:
        """Which accounts hold the slots matters only while some pool is short."""
        shelf = self._shelf(memory, ids[:MOST_USAGE_CALLS] if self.trouble else ())
        shelf.refresh_each(shelf.due(IN_TROUBLE), partial(self._about, Call.RESERVATION_USAGE))
        return shelf.outcome(Call.RESERVATION_USAGE)

    def _shelf(self, memory: Record | None, keys: Iterable[str]) -> Shelf:
        shelf = Shelf(memory, keys, self.now)
        if self.changed:
            shelf.expire(memory or ())
        return shelf

    def _by_filter(
        self,
        call: Call,
        memory: Record | None,
        keys: list[str],
        selector: tuple[str, str],
        **options: Any,
    ) -> Outcome:
        """Asking by filter, since one unknown id would fail a call that names them."""
        filter_name, field_name = selector

        def read(batch: list[str]) -> Answer:
            rule = {"Name": filter_name, "Values": batch}
            return self.client.read(call, Filters=[rule], **options)

        shelf = self._shelf(memory, keys)
        shelf.refresh_together(shelf.due(HOUR), field_name, read)
        return shelf.outcome(call)

    def _price(self, instance_type: str) -> Answer:
        wanted = {
            "instanceType": instance_type,
            "regionCode": self.client.region,
            "tenancy": "Shared",
            "capacitystatus": "Used",
        }
        filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in wanted.items()]
        answer = self.client.read(Call.PRICES, ServiceCode="AmazonEC2", Filters=filters)
        return replace(answer, records=[p for text in answer.records if (p := _on_demand(text))])

    def _quotas(self, service: str) -> Answer:
        answer = self.client.read(Call.QUOTAS, ServiceCode=service)
        fields = ("ServiceCode", "QuotaCode", "QuotaName", "Value")
        records = [
            {field: quota[field] for field in fields if field in quota}
            for quota in answer.records
            if "Value" in quota and "Dedicated" not in quota.get("QuotaName", "")
        ]
        return replace(answer, records=records)

    def _about(self, call: Call, reservation: str) -> Answer:
        answer = self.client.read(call, CapacityReservationId=reservation)
        document = {"CapacityReservationId": reservation, call.key: answer.records}
        return replace(answer, records=[document])


def _on_demand(text: str) -> str | None:
    """A product without its reserved terms, which are most of it."""
    product = json.loads(text)
    about = product["product"].get("attributes") or {}
    if not priced_platform(about.get("operatingSystem", ""), about.get("preInstalledSw", "NA")):
        return None
    attributes = {key: about[key] for key in _PRICE_ATTRIBUTES if key in about}
    terms = {"OnDemand": (product.get("terms") or {}).get("OnDemand", {})}
    return json.dumps({"product": {"attributes": attributes}, "terms": terms})
