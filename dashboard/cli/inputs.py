"""The input that the commands share: saved files, a live account, or both."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import click

from capacity.times import parse_time
from dashboard.cli.progress import progress

if TYPE_CHECKING:
    from capacity.core.documents import Collection
    from capacity.core.pools import Pool
    from capacity.core.snapshot import Snapshot
    from capacity.readers.load import Loaded

F = TypeVar("F", bound=Callable[..., Any])


class Unusable(click.ClickException):
    exit_code = 2


@contextmanager
def refusing_bad_input() -> Iterator[None]:
    from capacity.core.documents import InputError
    from capacity.reports.diagnosis.wording import printable

    try:
        yield
    except InputError as error:
        raise Unusable(printable(error)) from error


def tell(notes: list[str], verbose: bool = False) -> None:
    """Print notes to standard error. In a repository, skipped files would drown the rest."""
    from capacity.reports.diagnosis import brief
    from capacity.reports.diagnosis.wording import printable

    for note in notes if verbose else brief.notes(notes):
        click.echo(f"note: {printable(note)}", err=True)


def show(text: str) -> None:
    """Print a result. Redirected on Windows, output has a code page that lacks most letters."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def moment(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        return datetime.now(UTC) if text == "now" else parse_time(text)
    except ValueError as error:
        raise click.BadParameter(
            f"{text!r} is not a time. Write it like 2026-03-02T12:00:00Z"
        ) from error


at_option = click.option(
    "--at",
    metavar="TIME",
    callback=moment,
    help="When the files were saved: an ISO 8601 time (UTC by default), or 'now'.",
)
live_option = click.option(
    "--live", is_flag=True, help="Read the AWS account as well as the PATHs."
)


def account_options(command: F) -> F:
    """Options that a command passes on to `Account`."""
    options = (
        click.option("--profile", help="The AWS profile to read with."),
        click.option("--region", help="The region to read, or to pick among the files."),
        click.option("--kubernetes", is_flag=True, help="Read the account's EKS clusters too."),
        click.option(
            "--kubeconfig",
            type=click.Path(exists=True, dir_okay=False),
            help="Read Kubernetes through this file.",
        ),
        click.option("--ray-url", metavar="URL", help="Read this Ray dashboard too."),
        click.option(
            "--ray-token-file", metavar="FILE", help="A file that holds the Ray dashboard's token."
        ),
    )
    for option in reversed(options):
        command = option(command)
    return command


@dataclass(frozen=True)
class Account:
    profile: str | None
    region: str | None
    kubernetes: bool
    kubeconfig: str | None
    ray_url: str | None
    ray_token_file: str | None = None

    def collect(self, planned: Sequence[Pool] = ()) -> Collection:
        """`planned` are the pools of config files, whose types the account may not use yet."""
        from capacity.collect.access import Access
        from capacity.collect.aws import collect, default_region

        access = Access(profile=self.profile)
        named = {pool.region for pool in planned if pool.region}
        region = self.region or (named.pop() if len(named) == 1 else default_region(access))
        if not region:
            where = f"the profile {self.profile!r}" if self.profile else "your AWS settings"
            raise Unusable(f"found no region in {where}: pass --region, or give saved files")
        tell([f"Reading {region}"])
        types = sorted({name for pool in planned for name in pool.instance_types})
        with progress("Waiting for AWS"):
            collection = collect(access, region, also_types=types)
        _require_some_state(collection)
        if self.kubernetes or self.kubeconfig:
            from capacity.collect.kubernetes import add_clusters

            with progress("Reading Kubernetes"):
                add_clusters(collection, access, self.kubeconfig)
        if self.ray_url:
            from capacity.collect.ray import add_ray

            add_ray(collection, self.ray_url, self.ray_token_file)
        tell(_unread(collection))
        return collection


def _unread(collection: Collection) -> list[str]:
    from capacity.core.coverage import Status

    return [
        f"{reading.action or kind}: {reading.status}. {reading.detail}".strip()
        for kind, reading in collection.coverage.items()
        if reading.status not in (Status.OK, Status.ABSENT)
    ]


def _require_some_state(collection: Collection) -> None:
    from capacity.analysis.health import POOL_DATA
    from capacity.core.coverage import Status
    from capacity.reports.diagnosis.wording import printable

    state = [collection.coverage[kind] for kind in POOL_DATA if kind in collection.coverage]
    if not any(reading.status in (Status.OK, Status.PARTIAL) for reading in state):
        why = next((reading.detail for reading in state if reading.detail), "no answer")
        if denied := sorted({r.action for r in state if r.status is Status.DENIED and r.action}):
            why += f" (denied: {', '.join(denied)})"
        if any(reading.status is Status.EXPIRED for reading in state):
            why = f"the login has expired. Renew it: {why}"
        raise Unusable(
            f"nothing could be read in {printable(collection.region)}: {printable(why)}\n"
            "Check the credentials (`aws sts get-caller-identity`) and their permissions "
            "(`nodegap iam-policy`), or work from saved files."
        )


@dataclass
class Input:
    snapshots: list[Snapshot]
    loaded: Loaded
    live: bool
    notes: list[str]


def read_input(
    paths: tuple[str, ...], live: bool, at: datetime | None, account: Account, verbose: bool = False
) -> Input:
    from capacity.core.documents import Collection
    from capacity.readers import aws
    from capacity.readers.assemble import read_collection
    from capacity.readers.load import load_paths

    live = live or not paths
    if live and at:
        tell(["--at is ignored: an account is read as it is now"])
    if not live and (account.kubernetes or account.kubeconfig or account.ray_url):
        raise click.UsageError("--kubernetes, --kubeconfig and --ray-url need --live.")
    with refusing_bad_input():
        # Whoever types into standard input must not be interrupted.
        with nullcontext(None) if "-" in paths else progress("Reading files") as on_file:
            loaded = load_paths(paths, on_file)
        if live:
            dumps = sorted({d.origin for d in loaded.documents if aws.recognises(d)})
            loaded.notes += [f"{name}: skipped: the live account is read instead" for name in dumps]
            configs = [document for document in loaded.documents if not aws.recognises(document)]
            planned = read_collection(Collection(None, "", datetime.now(UTC), [], {}), configs)
            snapshots = [read_collection(account.collect(planned.pools), configs)]
        else:
            snapshots = _assemble(paths, loaded, at, account.region, verbose)
    snapshots[0].unresolved += loaded.unresolved
    notes = [*loaded.notes, *(note for snapshot in snapshots for note in snapshot.notes)]
    notes = list(dict.fromkeys(notes))
    tell(notes, verbose)
    return Input(snapshots, loaded, live, notes)


def _assemble(
    paths: tuple[str, ...], loaded: Loaded, at: datetime | None, region: str | None, verbose: bool
) -> list[Snapshot]:
    from capacity.core.snapshot import Snapshot
    from capacity.readers.assemble import NothingUsable, assemble
    from capacity.readers.load import saved_at

    try:
        with progress("Working out the pools"):
            return assemble(loaded.documents, at, region, saved_at(loaded.documents))
    except NothingUsable as error:
        if loaded.unresolved:  # only templates: not checked, which fails nobody's build
            return [Snapshot(at or datetime.now(UTC), region=region)]
        tell(loaded.notes, verbose)
        raise NothingUsable(", ".join(paths), error.cause) from error
