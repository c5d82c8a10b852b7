"""Which account some credentials lead to."""

from __future__ import annotations

import os
from concurrent.futures import wait
from dataclasses import dataclass

from botocore.exceptions import BotoCoreError

from capacity import aws_calls as calls
from capacity.collect.access import Access, open_session, renewal_command
from capacity.collect.aws.client import Client
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.threads import spawn
from capacity.core.coverage import Status

IDENTIFY_SECONDS = 10


@dataclass(frozen=True)
class Identity:
    account: str | None  # None if there are no working credentials
    region: str | None  # the configured default, if there is one
    problem: str = ""  # why there is no account, and what to do about it


def identify(access: Access | None = None, region: str | None = None) -> Identity:
    """Where `access`, or else the default credentials, point. It never raises."""
    access = access or Access()
    region = region or default_region(access)
    client = Client(access, region or "us-east-1", IDENTIFY_SECONDS)
    account, error = verified_account(client, access)
    client.close()
    if error is None:
        return Identity(account, region)
    if error.status is Status.EXPIRED:
        return Identity(None, region, f"The AWS login has expired. Run: {renewal_command(access)}")
    return Identity(None, region, error.detail)


def default_region(access: Access | None = None) -> str | None:
    """The region that the AWS CLI would use. Makes no call."""
    try:
        session = open_session(Access((access or Access()).profile))
        configured: str | None = session.get_config_variable("region")
    except BotoCoreError:
        configured = None
    return os.environ.get("AWS_REGION") or configured


def verified_account(client: Client, access: Access) -> tuple[str | None, CallError | None]:
    """An error that is `locked_out` means that nothing may be read."""
    # A profile's credential_process is another program, and no time-out of ours reaches it.
    asking = spawn(lambda: client.read(calls.IDENTITY))
    if not wait([asking], client.seconds_left).done:
        late = client.out_of_time(calls.IDENTITY.action)
        return None, late.locking_out()
    response = asking.result()
    account = next(iter(response.records), None)
    expected, error = access.account_id, response.error
    if account is None and access.role_arn and not (error and error.locked_out):
        account = next(iter(access.role_arn.split(":")[4:]), None)
    if expected and account and account != expected:
        detail = f"The credentials lead to account {account}, not {expected}."
        return None, CallError(Status.FAILED, calls.IDENTITY.action, detail, locked_out=True)
    if error and expected and not account:
        # Another account's data could resolve this one's incidents.
        return None, error.locking_out()
    return account, error
