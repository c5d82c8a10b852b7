"""What the replay server can be told to get wrong. Each is a setting of `Replay.configure`.

latency_ms        added to every call
throttle_every    every nth call is throttled
deny, fail        operations that get a 403, or a 500 in AWS's format
garble            operations that get a 500 that is an HTML page
intercept         operations that get a 200 that is an HTML page, as from a proxy
cut               operations whose connection is cut in mid-page
fail_later_pages  operations that fail after their first page
hang              operations that get no answer until the setting is changed
fault_count       fail, garble, intercept and cut stop after this many faults
deny_accounts     accounts in which every call, and assuming a role, is denied
deny_roles        accounts in which only assuming a role is denied
hang_accounts     accounts in which every call hangs
expire_after      credentials expire after this many more calls; a role assumed later works
deleted           names of clusters and node groups that are listed, but gone when described
"""

from __future__ import annotations

import threading
import time
from typing import Any

from tests.support.aws_snapshot import AwsError, Record

THROTTLED = {"ec2": ("RequestLimitExceeded", 503), "query": ("Throttling", 400)}
DENIED = {"ec2": "UnauthorizedOperation", "query": "AccessDenied"}
EXPIRED = {"ec2": "RequestExpired", "query": "ExpiredToken"}


class HtmlPage(Exception):
    def __init__(self, status: int) -> None:
        self.status = status


class CutConnection(Exception):
    pass


class Faults:
    def __init__(self, settings: Record) -> None:
        self._settings = settings
        self._changed = threading.Condition()

    def wake(self) -> None:
        with self._changed:
            self._changed.notify_all()

    def inject(self, account: str, operation: Any, args: Record, count: int) -> None:
        name, protocol = operation.name, operation.service_model.protocol
        if name == "AssumeRole":
            account = args["RoleArn"].split(":")[4]
        time.sleep(self._settings.get("latency_ms", 0) / 1000)
        with self._changed:
            self._changed.wait_for(
                lambda: not self._has("hang", name) and not self._has("hang_accounts", account)
            )
            self._expire(name, protocol)
            if (every := self._settings.get("throttle_every")) and count % every == 0:
                code, status = THROTTLED.get(protocol, ("TooManyRequestsException", 429))
                raise AwsError(code, "Rate exceeded", status)
            no_role = name == "AssumeRole" and self._has("deny_roles", account)
            if no_role or self._has("deny", name) or self._has("deny_accounts", account):
                code = DENIED.get(protocol, "AccessDeniedException")
                raise AwsError(code, "You are not authorized to perform this operation.", 403)
            self._break(name, args)

    def _has(self, setting: str, value: Any) -> bool:
        return value in (self._settings.get(setting) or ())

    def _expire(self, name: str, protocol: str) -> None:
        left = self._settings.get("expire_after")
        if left is None:
            return
        if left > 0:
            self._settings["expire_after"] = left - 1
        elif name == "AssumeRole":
            self._settings["expire_after"] = None
        else:
            code = EXPIRED.get(protocol, "ExpiredTokenException")
            raise AwsError(code, "The security token included in the request is expired")

    def _break(self, name: str, args: Record) -> None:
        internal = AwsError("InternalError", "An internal error has occurred.", 500)
        if self._has("fail_later_pages", name) and "NextToken" in args:
            raise internal
        if any(self._has("deleted", args.get(k)) for k in ("name", "clusterName", "nodegroupName")):
            raise AwsError("ResourceNotFoundException", "No such resource.", 404)
        faults = {
            "fail": internal,
            "garble": HtmlPage(500),
            "intercept": HtmlPage(200),
            "cut": CutConnection(),
        }
        left = self._settings.get("fault_count")
        for setting, fault in faults.items():
            if self._has(setting, name) and left != 0:
                self._settings["fault_count"] = left and left - 1
                raise fault
