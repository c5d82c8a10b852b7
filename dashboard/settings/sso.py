"""Single sign-on. It is off until NODEGAP_OIDC_ISSUER is set."""

from __future__ import annotations

import re

from dashboard.channels.http import url_problem
from dashboard.settings import environment


def _people(name: str) -> list[str]:
    entries = environment.words(name)
    for entry in entries:
        if not re.fullmatch(r"group:.+|[^\s@:*]*@[^\s@:*]+", entry):
            environment.refuse(name, f"lists name@domain, @domain or group:NAME, not {entry!r}")
    return [entry if entry.startswith("group:") else entry.lower() for entry in entries]


OIDC_ISSUER = environment.text("NODEGAP_OIDC_ISSUER")
OIDC_RP_CLIENT_ID = environment.text("NODEGAP_OIDC_CLIENT_ID")
OIDC_RP_CLIENT_SECRET = environment.text("NODEGAP_OIDC_CLIENT_SECRET")
OIDC_RP_SCOPES = environment.text("NODEGAP_OIDC_SCOPES", "openid email profile").replace(",", " ")
OIDC_GROUPS_CLAIM = environment.text("NODEGAP_OIDC_GROUPS_CLAIM", "groups")
OIDC_VIEWERS = _people("NODEGAP_OIDC_VIEWERS")
OIDC_OPERATORS = _people("NODEGAP_OIDC_OPERATORS")

OIDC_RP_SIGN_ALGO = "RS256"
OIDC_USE_PKCE = True
OIDC_TIMEOUT = 10
OIDC_AUTHENTICATION_CALLBACK_URL = "sso-callback"

if OIDC_ISSUER:
    if _problem := url_problem(OIDC_ISSUER):
        environment.refuse("NODEGAP_OIDC_ISSUER", _problem)
    if not (OIDC_RP_CLIENT_ID and OIDC_RP_CLIENT_SECRET):
        environment.refuse(
            "NODEGAP_OIDC_ISSUER", "needs NODEGAP_OIDC_CLIENT_ID and NODEGAP_OIDC_CLIENT_SECRET"
        )
    if not (OIDC_VIEWERS or OIDC_OPERATORS):
        environment.refuse(
            "NODEGAP_OIDC_ISSUER",
            "needs NODEGAP_OIDC_VIEWERS or NODEGAP_OIDC_OPERATORS, to say who may enter",
        )
    if "openid" not in OIDC_RP_SCOPES.split():
        environment.refuse("NODEGAP_OIDC_SCOPES", "must include openid")
elif OIDC_RP_CLIENT_ID:
    environment.refuse("NODEGAP_OIDC_CLIENT_ID", "needs NODEGAP_OIDC_ISSUER")
