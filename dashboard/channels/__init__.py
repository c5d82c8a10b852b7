"""Kinds of channel: one package each. They carry a message, and know nothing of the database."""

from __future__ import annotations

from dashboard.channels import mail, pagerduty, slack, webhook

KINDS = {
    kind.name: kind
    for kind in (
        mail.EMAIL,
        slack.WEBHOOK,
        slack.BOT,
        pagerduty.PAGERDUTY,
        webhook.WEBHOOK,
    )
}


def kind_choices() -> list[tuple[str, str]]:
    return [(kind.name, kind.label) for kind in KINDS.values()]
