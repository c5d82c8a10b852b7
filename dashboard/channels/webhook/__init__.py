"""JSON for a program of the user's own, signed as the Standard Webhooks specification says."""

from __future__ import annotations

from django.core.exceptions import ValidationError

from dashboard.channels.kind import Input, Kind, allowed_url
from dashboard.channels.webhook.client import Webhook, signing_key

SHORTEST_KEY = 24  # bytes, by the specification


def _clean_url(url: str) -> str:
    return allowed_url(url, (), "Add this URL's host to NODEGAP_WEBHOOK_HOSTS, and restart.")


def _clean_secret(secret: str) -> str:
    try:
        if len(signing_key(secret)) >= SHORTEST_KEY:
            return secret
    except ValueError:
        pass
    raise ValidationError("Give at least 24 bytes in base64, as from: openssl rand -base64 32")


WEBHOOK = Kind(
    name="webhook",
    label="JSON webhook",
    description="One signed POST for each piece of news, about one incident or source at a time.",
    inputs={
        "secret": Input("URL", "NODEGAP_WEBHOOK_HOSTS must list its host.", _clean_url),
        "signing_secret": Input(
            "Signing secret",
            "Make one with openssl rand -base64 32, and give it to the receiver too.",
            _clean_secret,
        ),
    },
    connect=lambda target: Webhook(target.secret, target.signing_secret),
    recipients=lambda target: [target.secret],
    groups=False,
)
