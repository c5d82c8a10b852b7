"""Slow-moving data about what the account uses: zones, images, types, prices and quotas."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

from capacity import aws_calls as calls
from capacity.aws_calls.row import Call, Record
from capacity.collect.aws.cache import Cache, Fetched
from capacity.collect.aws.client import Client, Response
from capacity.collect.aws.errors import CallError
from capacity.core.coverage import Status
from capacity.core.platforms import priced_platform

HOUR, DAY = timedelta(hours=1), timedelta(days=1)
WHILE_SHORT = timedelta(minutes=5)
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
    short: bool  # some pool is short
    changed: bool  # a pool, template or reservation is not as the last poll saw it

    def zones(self, state: Record | None) -> Fetched:
        cache = self._cache(state, ["all"])
        cache.refresh_each(cache.due(HOUR), lambda _: self.client.read(calls.ZONES))
        return cache.fetched(calls.ZONES)

    def images(self, state: Record | None, ids: list[str]) -> Fetched:
        return self._by_filter(calls.IMAGES, state, ids, ("image-id", "ImageId"))

    def instance_types(self, state: Record | None, names: list[str]) -> Fetched:
        selector = ("instance-type", "InstanceType")
        return self._by_filter(calls.INSTANCE_TYPES, state, names, selector)

    def offerings(self, state: Record | None, names: list[str]) -> Fetched:
        selector = ("instance-type", "InstanceType")
        fetched = self._by_filter(calls.OFFERINGS, state, names, selector)
        # Without this, a type that no zone offers would look like one that nobody asked about.
        asked = {"InstanceTypesAsked": sorted(fetched.state or ())}
        return fetched if fetched.error else replace(fetched, beside=asked)

    def prices(self, state: Record | None, names: list[str]) -> Fetched:
        if self.client.region.startswith(_NO_PRICE_LIST):
            reason = f"The AWS price list is not read for {self.client.region}."
            return Fetched(
                calls.PRICES, error=CallError(Status.ABSENT, calls.PRICES.action, reason)
            )
        cache = Cache(state, names, self.now)
        if self.changed and self.short:
            cache.expire(cache.keys_where(lambda found: not found))
        due = sorted(cache.due(DAY), key=lambda name: name in (state or {}))
        cache.refresh_each(due[:PRICES_EACH_POLL], self._price)
        if waiting := [name for name in due[PRICES_EACH_POLL:] if name not in (state or {})]:
            reason = f"The prices of {len(waiting)} more types come with the next polls."
            cache.error = cache.error or CallError(Status.PARTIAL, calls.PRICES.action, reason)
        return cache.fetched(calls.PRICES)

    def quotas(self, state: Record | None) -> Fetched:
        cache = Cache(state, ["ec2"], self.now)
        if self.changed and self.short:
            cache.expire(["ec2"])
        cache.refresh_each(cache.due(WHILE_SHORT if self.short else HOUR), self._quotas)
        return cache.fetched(calls.QUOTAS)

    def reservation_groups(self, state: Record | None, reservations: list[Record]) -> Fetched:
        live = [r["CapacityReservationId"] for r in reservations if r.get("State") not in _OVER]
        cache = Cache(state, live, self.now)
        cache.expire_oldest(1 / 30, at_least=5)
        cache.refresh_each(cache.due(HOUR), partial(self._about, calls.RESERVATION_GROUPS))
        return cache.fetched(calls.RESERVATION_GROUPS)

    def reservation_usage(self, state: Record | None, ids: list[str]) -> Fetched:
        """Which accounts hold the slots matters only while some pool is short."""
        cache = self._cache(state, ids[:MOST_USAGE_CALLS] if self.short else ())
        cache.refresh_each(cache.due(WHILE_SHORT), partial(self._about, calls.RESERVATION_USAGE))
        return cache.fetched(calls.RESERVATION_USAGE)

    def _cache(self, state: Record | None, keys: Iterable[str]) -> Cache:
        cache = Cache(state, keys, self.now)
        if self.changed:
            cache.expire(state or ())
        return cache

    def _by_filter(
        self,
        call: Call,
        state: Record | None,
        keys: list[str],
        selector: tuple[str, str],
    ) -> Fetched:
        """Asking by filter, since one unknown id would fail a call that names them."""
        filter_name, field_name = selector

        def read(batch: list[str]) -> Response:
            rule = {"Name": filter_name, "Values": batch}
            return self.client.read(call, Filters=[rule])

        cache = self._cache(state, keys)
        cache.refresh_together(cache.due(HOUR), field_name, read)
        return cache.fetched(call)

    def _price(self, instance_type: str) -> Response:
        wanted = {
            "instanceType": instance_type,
            "regionCode": self.client.region,
            "tenancy": "Shared",
            "capacitystatus": "Used",
        }
        filters = [{"Type": "TERM_MATCH", "Field": k, "Value": v} for k, v in wanted.items()]
        response = self.client.read(calls.PRICES, Filters=filters)
        return replace(
            response, records=[p for text in response.records if (p := _on_demand(text))]
        )

    def _quotas(self, service: str) -> Response:
        response = self.client.read(calls.QUOTAS, ServiceCode=service)
        fields = ("ServiceCode", "QuotaCode", "QuotaName", "Value")
        records = [
            {field: quota[field] for field in fields if field in quota}
            for quota in response.records
            if "Value" in quota and "Dedicated" not in quota.get("QuotaName", "")
        ]
        return replace(response, records=records)

    def _about(self, call: Call, reservation: str) -> Response:
        response = self.client.read(call, CapacityReservationId=reservation)
        document = {"CapacityReservationId": reservation, call.key: response.records}
        return replace(response, records=[document])


def _on_demand(text: str) -> str | None:
    """A product without its reserved terms, which are most of it."""
    product = json.loads(text)
    about = product["product"].get("attributes") or {}
    if not priced_platform(about.get("operatingSystem", ""), about.get("preInstalledSw", "NA")):
        return None
    attributes = {key: about[key] for key in _PRICE_ATTRIBUTES if key in about}
    terms = {"OnDemand": (product.get("terms") or {}).get("OnDemand", {})}
    return json.dumps({"product": {"attributes": attributes}, "terms": terms})
