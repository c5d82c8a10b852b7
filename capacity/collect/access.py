"""How to get into an account. Only the way in is ever stored, never a key."""

from __future__ import annotations

import os
import shlex
from dataclasses import dataclass
from functools import cache
from typing import Any

CONNECT_SECONDS = 5
SIGN_IN_SECONDS = 8


@dataclass(frozen=True)
class Access:
    profile: str | None = None
    role_arn: str | None = None  # assumed with the profile's credentials
    external_id: str | None = None
    account_id: str | None = None  # a poll reads nothing if the credentials lead elsewhere


def open_session(access: Access, region: str | None = None) -> Any:
    """A botocore session. Its credentials are fetched on first use and renewed before they end."""
    from botocore.credentials import (
        AssumeRoleCredentialFetcher,
        CredentialResolver,
        DeferredRefreshableCredentials,
    )
    from botocore.exceptions import NoCredentialsError

    source = _plain_session(access.profile, region)
    if not access.role_arn:
        return source
    if (credentials := source.get_credentials()) is None:
        raise NoCredentialsError
    arguments = {"RoleSessionName": "nodegap"}
    if access.external_id:
        arguments["ExternalId"] = access.external_id
    fetcher = AssumeRoleCredentialFetcher(
        source.create_client, credentials, access.role_arn, extra_args=arguments
    )
    assumed = DeferredRefreshableCredentials(fetcher.fetch_credentials, "assume-role")
    session = _plain_session(access.profile, region)
    session.register_component("credential_provider", CredentialResolver([_Provider(assumed)]))
    return session


def renewal_command(access: Access) -> str:
    """The command that renews an expired login."""
    if not access.profile and os.environ.get("AWS_ACCESS_KEY_ID"):
        return (
            "export AWS_ACCESS_KEY_ID=... AWS_SECRET_ACCESS_KEY=... AWS_SESSION_TOKEN=..."
            "  # then restart nodegap, which reads these only when it starts"
        )
    session = _plain_session(access.profile, None)
    profiles = session.full_config["profiles"]
    name = session.profile or "default"
    for _ in profiles:  # a role's login is that of the profile at the end of its chain
        name = profiles.get(name, {}).get("source_profile", name)
    settings = profiles.get(name, {})
    option = f" --profile {shlex.quote(name)}" if name != "default" else ""
    if "sso_session" in settings or "sso_start_url" in settings:
        return f"aws sso login{option}"
    if "login_session" in settings:
        return f"aws login{option}"
    return f"aws configure{option}"


@dataclass(frozen=True)
class _Provider:
    credentials: Any
    METHOD = "assume-role"

    def load(self) -> Any:
        return self.credentials


def _plain_session(profile: str | None, region: str | None) -> Any:
    from botocore.config import Config
    from botocore.session import Session

    session = Session(profile=profile or None)
    session.register_component("data_loader", _model_loader())
    if region:
        session.set_config_variable("region", region)
    session.set_default_client_config(
        Config(
            connect_timeout=CONNECT_SECONDS,
            read_timeout=SIGN_IN_SECONDS,
            retries={"total_max_attempts": 1},
            user_agent_extra="nodegap",
        )
    )
    return session


@cache
def _model_loader() -> Any:
    """Shared, because loading EC2's model costs more than the rest of a small poll."""
    from botocore.loaders import create_loader

    return create_loader()
