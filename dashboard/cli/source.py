"""`nodegap source`: the accounts to poll."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import setup_django
from dashboard.cli.tables import format_option, show

FILE = click.Path(exists=True, dir_okay=False, resolve_path=True)
COLUMNS = ("name", "kind", "account_id", "regions", "profile", "role_arn", "polled_at", "status")


@click.group("source")
def command() -> None:
    """Add, list and remove the accounts to poll."""


@command.command("add")
@click.argument("name", required=False)
@click.argument("more_regions", nargs=-1, metavar="")
@click.option("--region", "regions", multiple=True, help="The regions to watch, or 'all'.")
@click.option("--organization", is_flag=True, help="Watch every account of the Organization.")
@click.option("--role-name", help="The role to assume in each account of the Organization.")
@click.option(
    "--exclude-account",
    "excluded_accounts",
    metavar="ID",
    multiple=True,
    help="Leave this account of the Organization out. May be repeated.",
)
@click.option("--profile", help="The AWS profile to read with.")
@click.option("--role-arn", help="A role to assume.")
@click.option("--external-id", help="The role's external id.")
@click.option("--account-id", help="Read nothing if the credentials lead to another account.")
@click.option("--kubernetes", is_flag=True, help="Read the account's EKS clusters too.")
@click.option("--kubeconfig", type=FILE, help="Read Kubernetes through this file.")
@click.option("--ray-url", metavar="URL", help="Read this Ray dashboard too.")
@click.option(
    "--ray-token-file", metavar="FILE", help="A file that holds the Ray dashboard's token."
)
@click.option(
    "--ray-config", type=FILE, help="The Ray cluster's YAML file, which lists its node types."
)
@click.option(
    "--replace", is_flag=True, help="Change the source if it exists, keeping its history."
)
@click.option(
    "--file",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Add or change every source that this YAML or JSON file lists.",
)
def add(
    name: str | None,
    regions: tuple[str, ...],
    more_regions: tuple[str, ...],
    file: Path | None,
    **options: Any,
) -> None:
    """Watch an account, or a whole Organization, in one or more regions."""
    given = {key: value for key, value in options.items() if value}
    if (file and (name or regions or given)) or not (file or (name and regions)):
        raise click.UsageError("Give either NAME and --region, or --file alone.")
    if token_file := given.get("ray_token_file"):
        given["ray_token_file"] = str(Path(token_file).absolute())
    setup_django()
    from dashboard.models import Source
    from dashboard.services import sources
    from dashboard.services.access import audit
    from dashboard.services.sources import source_files

    listed = [region.strip() for text in (*regions, *more_regions) for region in text.split(",")]
    try:
        added = source_files.add_all(file) if file else [sources.add(name or "", listed, **given)]
    except sources.SourceError as error:
        raise Unusable(str(error)) from error
    for source in added:
        places = ", ".join(sources.regions_of(source))
        audit.record(audit.COMMAND_LINE, "added source", source.name, places)
        what = f"every account of {source.name}" if source.is_organization else source.name
        everywhere = places == Source.ALL_REGIONS
        click.echo(f"Watching {what} in {'every enabled region' if everywhere else places}.")


@command.command("list")
@format_option
def list_sources(form: str) -> None:
    """Show each source, and how its latest polls went."""
    setup_django()
    from django.utils import timezone

    from dashboard.services.sources import summaries

    rows = summaries.of_all(timezone.now())
    show(rows, form, COLUMNS, "No sources yet. Add one: nodegap source add NAME --region REGION")


@command.command("remove")
@click.argument("name")
def remove(name: str) -> None:
    """Stop watching a source. Its incidents and ledger are kept."""
    setup_django()
    from dashboard.models import Source
    from dashboard.services import sources
    from dashboard.services.access import audit

    if not (source := Source.objects.filter(name=name).first()):
        raise Unusable(f"There is no source named {name!r}. `nodegap source list` shows them.")
    sources.remove(source)
    audit.record(audit.COMMAND_LINE, "removed source", name)
    click.echo(f"No longer watching {source.name}. Its incidents and ledger are kept.")
    if source.organization:
        click.echo(f"Account {source.account_id} is now excluded from {source.organization.name}.")
