"""Which accounts an Organization has, and which regions an account has enabled."""

from __future__ import annotations

from collections.abc import Sequence, Set
from contextlib import closing
from dataclasses import dataclass, field
from functools import cache

from botocore.loaders import create_loader

from capacity import aws_calls as calls
from capacity.aws_calls.row import Call, Record
from capacity.collect.access import Access, renewal_command
from capacity.collect.aws.client import Client
from capacity.collect.aws.errors import CallError
from capacity.collect.aws.identity import IDENTIFY_SECONDS, default_region, verified_account
from capacity.core.coverage import Coverage, FetchStatus, Status

ACCOUNTS_SECONDS, REGIONS_SECONDS = 120, 30
UNUSABLE_STATES = ("PENDING_ACTIVATION", "SUSPENDED", "CLOSED")  # PENDING_CLOSURE still works
# No account can disable these. Every region opened since March 2019 is opt-in.
ALWAYS_ENABLED = (
    *("us-east-1", "us-east-2", "us-west-1", "us-west-2", "ca-central-1", "sa-east-1"),
    *("eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "ap-south-1"),
    *("ap-northeast-1", "ap-northeast-2", "ap-northeast-3", "ap-southeast-1", "ap-southeast-2"),
)


@dataclass(frozen=True)
class Account:
    id: str
    name: str
    state: str

    @property
    def usable(self) -> bool:
        return self.state not in UNUSABLE_STATES


@dataclass
class Listing:
    account: str | None  # where the credentials lead
    coverage: Coverage
    # Both stay empty unless the list came whole.
    accounts: list[Account] = field(default_factory=list)
    regions: list[str] = field(default_factory=list)


@cache
def partitions() -> dict[str, str]:
    """Every region that botocore knows, with its partition."""
    known = create_loader().load_data("partitions")["partitions"]
    return {name: p["id"] for p in known for name in p["regions"] if not name.endswith("global")}


def home_region(access: Access, wanted: Sequence[str]) -> str:
    """A region to call that is enabled in every account of the right partition."""
    of_role = access.role_arn.split(":")[1] if access.role_arn else None
    for region in (*wanted, default_region(access) or "", *ALWAYS_ENABLED, *partitions()):
        partition = partitions().get(region)
        enabled = region in ALWAYS_ENABLED or partition not in (None, "aws")
        if enabled and of_role in (None, partition):
            return region
    return ALWAYS_ENABLED[0]


def always_enabled(home: str) -> list[str]:
    return list(ALWAYS_ENABLED) if home in ALWAYS_ENABLED else [home]


def list_accounts(access: Access, home: str, expected: Set[str] = frozenset()) -> Listing:
    """If an expected account is missing, a second list must agree: pages can shift in between."""
    with closing(Client(access, home, ACCOUNTS_SECONDS)) as client:
        listing, records = _list(client, access, calls.ACCOUNTS)
        if records and expected - {record["Id"] for record in records}:
            listing, again = _list(client, access, calls.ACCOUNTS)
            records = again and records + again
    listing.accounts = list({record["Id"]: _account(record) for record in records}.values())
    return listing


def list_regions(access: Access, home: str) -> Listing:
    with closing(Client(access, home, REGIONS_SECONDS)) as client:
        listing, records = _list(client, access, calls.REGIONS)
    listing.regions = sorted({record["RegionName"] for record in records})
    return listing


def is_denied(access: Access, home: str) -> bool | None:
    """Whether AWS refuses the role. None if AWS gave no clear answer."""
    with closing(Client(access, home, IDENTIFY_SECONDS)) as client:
        _, error = verified_account(client, access)
    return False if error is None else error.status is Status.DENIED or None


def _list(client: Client, access: Access, call: Call) -> tuple[Listing, list[Record]]:
    account, error = verified_account(client, access)
    if error:
        return Listing(None, {calls.IDENTITY.kind: _failure(error, access)}), []
    coverage = {calls.IDENTITY.kind: FetchStatus(Status.OK, action=calls.IDENTITY.action)}
    response = client.read(call)
    records = [record for record in response.records if record.get(call.marks[0])]
    error = response.error
    if not (error or records):  # neither list can be empty, so this must end nothing
        error = CallError(Status.FAILED, call.action, "AWS answered with an empty list.")
    whole = FetchStatus(Status.OK, action=call.action)
    coverage[call.kind] = _failure(error, access) if error else whole
    return Listing(account, coverage), [] if error else records


def _failure(error: CallError, access: Access) -> FetchStatus:
    detail = renewal_command(access) if error.status is Status.EXPIRED else error.detail
    return FetchStatus(error.status, action=error.action, detail=detail)


def _account(record: Record) -> Account:
    return Account(record["Id"], record.get("Name", ""), record.get("State") or record["Status"])
