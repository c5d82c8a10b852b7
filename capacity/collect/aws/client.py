"""Makes one poll's calls: paged to the end, within our rate cap, retried, and by a deadline."""

from __future__ import annotations

import math
import random
import time
from collections import Counter, deque
from dataclasses import dataclass, field
from threading import Event, Lock
from typing import Any

from botocore import xform_name
from botocore.config import Config

from capacity.aws_calls.row import Call, Form, Record, Service
from capacity.aws_calls.services import PRICING
from capacity.collect.access import Access, open_session
from capacity.collect.aws.errors import CallError, UnreadableResponse, interpret
from capacity.collect.aws.wire import as_printed, parse_xml
from capacity.core.coverage import Status

FIRST_PAUSE_SECONDS = 0.1
HOPELESS_AFTER = 5  # failures of a call that has not once worked in this poll
_NOT_DATA = ("ResponseMetadata", "NextToken", "nextToken")
_PRICE_REGIONS = {"eu": "eu-central-1", "ap": "ap-south-1"}


@dataclass
class Response:
    """The records that came before the error, if there was one."""

    records: list[Any] = field(default_factory=list)
    error: CallError | None = None
    more: bool = False  # the caller's limit left pages unread
    rest: Record = field(default_factory=dict)  # the top-level fields, for Form.WHOLE


@dataclass(frozen=True)
class Limit:
    records: float = math.inf
    spare: float = 0  # the share of the poll's time to leave for other calls
    pages: float = math.inf


class RateCap:
    """A token bucket. Callers may overdraw it, and then wait their turn."""

    def __init__(self, service: Service) -> None:
        self._service, self._lock = service, Lock()
        self._tokens, self._at = float(service.burst), time.monotonic()
        self._turns = deque([-math.inf] * service.burst, service.burst)

    def take(self, now: float) -> float:
        """The seconds to wait before calling."""
        with self._lock:
            if self._service.strict:
                self._turns.append(max(now, self._turns[0] + 1))
                return self._turns[-1] - now
            earned = max(0.0, now - self._at) * self._service.per_second
            self._tokens = min(self._service.burst, self._tokens + earned) - 1
            self._at = max(now, self._at)
            return max(0.0, -self._tokens / self._service.per_second)


class Client:
    def __init__(self, access: Access, region: str, seconds: float) -> None:
        self.region = region
        self._access, self._seconds = access, seconds
        self._deadline = time.monotonic() + seconds
        self._caps: dict[Service, RateCap] = {}
        self._lock, self._closed = Lock(), Event()
        self._session: Any = None
        self._clients: dict[Service, Any] = {}
        self._renewed = False
        self._worked: set[Call] = set()
        self._failures: Counter[Call] = Counter()
        self._last_error: dict[Call, CallError] = {}

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._deadline - time.monotonic())

    def out_of_time(self, action: str) -> CallError:
        return CallError(Status.FAILED, action, f"No answer in the poll's {self._seconds:g} s.")

    def close(self) -> None:
        """Threads that are still at work stop at their next call."""
        self._closed.set()
        for client in list(self._clients.values()):
            client.close()

    def give_way(self, service: Service) -> None:
        """Count the service's burst as spent, since another client has just been calling it."""
        cap = self._caps.setdefault(service, RateCap(service))
        for _ in range(service.burst if service.strict else 0):
            cap.take(time.monotonic())

    def read(self, call: Call, limit: Limit | None = None, /, **arguments: Any) -> Response:
        """Every page, unless limited. What no longer exists has no records."""
        response, token = Response(), call.service.token
        arguments = call.arguments | call.poll_arguments | arguments
        pages = 0
        while True:
            try:
                page = self._page(call, arguments)
            except CallError as error:
                gone = error.missing and (call.by_name or call.for_each is not None)
                return Response(response.records, None if gone else error)
            found = page.get(call.key, [])
            if call.form is Form.WHOLE:
                response.rest |= {k: v for k, v in page.items() if k not in _NOT_DATA}
            response.records += found if isinstance(found, list) else [found]
            if not page.get(token):
                return response
            pages += 1
            if limit and self._reached(limit, len(response.records), pages):
                return Response(response.records, more=True)
            arguments[token] = page[token]

    def _reached(self, limit: Limit, records: int, pages: int) -> bool:
        return records >= limit.records or pages >= limit.pages or self._within(limit.spare)

    def _within(self, last_share: float) -> bool:
        return self.seconds_left <= last_share * self._seconds

    def _page(self, call: Call, arguments: Record) -> Record:
        if call not in self._worked and self._failures[call] >= HOPELESS_AFTER:
            raise self._last_error[call]
        try:
            page = self._with_retries(call, arguments)
        except CallError as error:
            self._last_error[call] = error
            self._failures[call] += not error.missing
            raise
        self._worked.add(call)
        return page

    def _with_retries(self, call: Call, arguments: Record) -> Record:
        attempt, pause = 0, 0.0
        while True:
            self._wait(pause, call)
            first_login = not self._renewed
            try:
                return self._send(call, arguments)
            except CallError:
                raise
            except Exception as cause:  # botocore's errors have no common base
                error = interpret(cause, call)
            if error.status is Status.EXPIRED and first_login:
                self._renew_login()
                continue
            attempt += 1
            pause = FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1.5)
            if attempt >= error.attempts or pause >= self.seconds_left:
                raise error

    def _wait(self, seconds: float, call: Call) -> None:
        late = seconds >= self.seconds_left or self._within(call.stop_early)
        if late or self._closed.wait(seconds):
            raise self.out_of_time(call.action)

    def _send(self, call: Call, arguments: Record) -> Record:
        client = self._client(call.service)  # slow at first, so the turn is taken afterwards
        cap = self._caps.setdefault(call.service, RateCap(call.service))
        self._wait(cap.take(time.monotonic()), call)
        page: Record = getattr(client, xform_name(call.operation))(**arguments)
        if client.meta.service_model.resolved_protocol in ("ec2", "query"):
            return page
        # botocore reads a body that is not JSON as a response with nothing in it.
        if call.key not in page and call.service.token not in page:
            raise UnreadableResponse
        return dict(as_printed(page))

    def _client(self, service: Service) -> Any:
        with self._lock:  # sessions are not thread-safe, though their clients are
            if service not in self._clients:
                self._session = self._session or open_session(self._access, self.region)
                region = self.region
                if service is PRICING:
                    region = _PRICE_REGIONS.get(region.partition("-")[0], "us-east-1")
                config = Config(read_timeout=service.read_seconds, max_pool_connections=32)
                client = self._session.create_client(service.name, region, config=config)
                client.meta.events.register("before-parse", parse_xml)
                self._clients[service] = client
            return self._clients[service]

    def _renew_login(self) -> None:
        """Once a poll: assume the role again, or pick up keys that another program renewed."""
        with self._lock:
            if not self._renewed:
                self._renewed, self._session, self._clients = True, None, {}
