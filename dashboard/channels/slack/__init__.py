"""Slack, by incoming webhook or by bot token."""

from __future__ import annotations

import re

from django.conf import settings
from django.core.exceptions import ValidationError

from dashboard.channels.kind import Input, Kind, Target, allowed_url
from dashboard.channels.slack.client import SlackBot, SlackWebhook

HOSTS = ("hooks.slack.com", "hooks.slack-gov.com")


def _clean_url(url: str) -> str:
    advice = (
        "This must start with https://hooks.slack.com/, "
        "unless NODEGAP_WEBHOOK_HOSTS lists its host."
    )
    return allowed_url(url, HOSTS, advice)


def _clean_token(token: str) -> str:
    if not re.fullmatch(r"xox[A-Za-z0-9._-]+", token):
        raise ValidationError("This is not a Slack token, which starts with xoxb-.")
    return token


def _clean_channel(name: str) -> str:
    if not re.fullmatch(r"[#@]?[\w.-]{1,100}", name):
        raise ValidationError("Give the channel's id, or its name without spaces.")
    return name


def _default() -> Target | None:
    return Target(secret=settings.SLACK_WEBHOOK_URL) if settings.SLACK_WEBHOOK_URL else None


WEBHOOK = Kind(
    name="slack-webhook",
    label="Slack webhook",
    description="Each update as a message of its own. For threads, use a Slack bot.",
    inputs={"secret": Input("Webhook URL", "Starts with https://hooks.slack.com/.", _clean_url)},
    connect=lambda target: SlackWebhook(target.secret),
    recipients=lambda target: [target.secret],
    default_name="Default Slack",
    default=_default,
)
BOT = Kind(
    name="slack-bot",
    label="Slack bot",
    description="One thread for each incident, with its updates and its ending.",
    inputs={
        "secret": Input("Bot token", "Starts with xoxb-, and has chat:write.", _clean_token),
        "address": Input(
            "Slack channel", "Its id, or #name. Invite the bot to it.", _clean_channel
        ),
    },
    connect=lambda target: SlackBot(settings.SLACK_API_URL, target.address, target.secret),
    recipients=lambda target: [target.address],
)
