"""What a source's settings must look like. Nothing here calls AWS."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from urllib.parse import urlsplit

from dashboard.models import Source

ROLE = re.compile(r"arn:aws[a-z-]*:iam::(\d{12}):role/[!-~]{1,576}")
_ROLE_NAME = re.compile(r"([\w+=,.@-]+/)*[\w+=,.@-]{1,64}", re.ASCII)
_EXTERNAL_ID = re.compile(r"[\w+=,.@:/-]{2,1224}", re.ASCII)
LONGEST_ORGANIZATION_NAME = 40  # its accounts' names begin with it


class SourceError(Exception):
    """The message says what is wrong, in words fit to show."""


def check(source: Source) -> None:
    check_name(source.name)
    role = ROLE.fullmatch(source.role_arn)
    if source.role_arn and not role:
        raise SourceError("A role's ARN looks like arn:aws:iam::111122223333:role/name.")
    has_role = role or source.role_name
    if source.external_id and not (has_role and _EXTERNAL_ID.fullmatch(source.external_id)):
        raise SourceError("An external id needs a role, and 2 to 1224 of A-Z a-z 0-9 _+=,.@:/-.")
    for account_id in filter(None, (source.account_id, *source.excluded_accounts)):
        if not re.fullmatch(r"[0-9]{12}", account_id):
            raise SourceError(f"{account_id!r} is not an account id, which has 12 digits.")
    if role and role[1] != source.account_id:
        raise SourceError(f"The role is in account {role[1]}, not {source.account_id}.")
    for name in ("profile", "kubeconfig", "ray_url", "ray_config", "ray_token_file"):
        most = 200 if name == "profile" else 1024
        if len(value := getattr(source, name)) > most or not value.isprintable():
            raise SourceError(f"The {name} must be at most {most} printable characters.")
    _check_ray(source)


def _check_ray(source: Source) -> None:
    if source.ray_config and not source.ray_url:
        raise SourceError("A Ray config needs the URL of its cluster's dashboard.")
    if source.ray_token_file and not source.ray_url:
        raise SourceError("A Ray token file needs the URL of its cluster's dashboard.")
    # Only a path may be stored, so a token that was given in its place is caught here.
    if source.ray_token_file and not os.access(source.ray_token_file, os.R_OK):
        raise SourceError("The Ray token file cannot be read. Give a path, and not the token.")
    if source.ray_url and not _is_plain_url(source.ray_url):
        raise SourceError(
            "The Ray URL looks like http://host:8265, with no password in it. "
            "For a token, use --ray-token-file."
        )


def check_name(name: str) -> None:
    if not (0 < len(name) <= 100 and name.isprintable() and name == name.strip()):
        raise SourceError("A name has 1 to 100 printable characters, and no space at either end.")


def check_regions(regions: Sequence[str], accepted_before: Collection[str]) -> None:
    from capacity.collect.aws.discovery import partitions

    if not regions:
        raise SourceError("A source needs at least one region.")
    if Source.ALL_REGIONS in regions and len(regions) > 1:
        raise SourceError("Give either 'all' or a list of regions, not both.")
    for region in regions:
        if region not in (*partitions(), *accepted_before, Source.ALL_REGIONS):
            close = " or ".join(sorted(get_close_matches(region.lower(), partitions(), 3, 0.8)))
            hint = f"Did you mean {close}?" if close else "Give one such as us-east-1, or all."
            raise SourceError(f"{region!r} is not a region. {hint}")


def check_organization(source: Source, organization: bool) -> None:
    if not organization:
        if source.role_name or source.excluded_accounts:
            raise SourceError("Only an Organization takes a role name or excluded accounts.")
    elif not (len(source.role_name) <= 576 and _ROLE_NAME.fullmatch(source.role_name)):
        raise SourceError(
            "An Organization needs the name of the role in its accounts, such as nodegap-read."
        )
    elif len(source.name) > LONGEST_ORGANIZATION_NAME:
        raise SourceError(
            f"An Organization's name has at most {LONGEST_ORGANIZATION_NAME} characters."
        )
    elif source.kubeconfig or source.ray_url:
        raise SourceError(
            "A kubeconfig or a Ray URL belongs to one account. "
            "Add that account as a source of its own, beside the Organization."
        )


def _is_plain_url(text: str) -> bool:
    try:
        url = urlsplit(text)
        secret = "@" in url.netloc or url.query or url.fragment
        return url.scheme in ("http", "https") and bool(url.hostname) and not secret
    except ValueError:
        return False
