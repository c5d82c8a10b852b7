"""The channels' encrypted secrets: changing their key, and naming those that are lost."""

from __future__ import annotations

from collections.abc import Sequence

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet

from dashboard.channels.kind import SECRETS
from dashboard.models import Channel
from dashboard.services.access import audit

LOST = (
    "The channel's secret was encrypted with another NODEGAP_SECRET_KEY. Edit the channel and "
    "enter the secret again, or put the earlier key in NODEGAP_OLD_SECRET_KEY."
)


def holders() -> QuerySet[Channel]:
    return Channel.objects.exclude(encrypted_secret="")


def key_in_use() -> str:
    return str(settings.SECRET_KEY_ORIGIN)


def advice(lost: Sequence[Channel]) -> str:
    return (
        "These channels cannot send, because their secrets were encrypted with another key: "
        f"{', '.join(channel.name for channel in lost)}.\n"
        "Set NODEGAP_OLD_SECRET_KEY to that key and run `nodegap rekey`. The key is the earlier "
        "NODEGAP_SECRET_KEY, or the text of the file secret-key in the earlier data folder.\n"
        "If the key is lost, edit each channel under Alerts and enter its secret again."
    )


@transaction.atomic
def rekey() -> tuple[int, list[Channel]]:
    """Returns how many channels were done, and those that were left as they are."""
    channels = list(holders().select_for_update())
    lost = [channel for channel in channels if channel.lost_secrets]
    for channel in channels:
        for name in {*SECRETS} - {*channel.lost_secrets}:
            setattr(channel, name, getattr(channel, name))
            channel.save(update_fields=[f"encrypted_{name}"])
    audit.record(audit.COMMAND_LINE, "changed the key of", "channel secrets")
    return len(channels) - len(lost), lost
