"""Email."""

from __future__ import annotations

from django.conf import settings
from django.core.exceptions import ValidationError
from django.core.validators import validate_email

from dashboard.channels.kind import Input, Kind, Target
from dashboard.channels.mail.smtp import Mail


def _addresses(text: str) -> list[str]:
    return [address.strip() for address in text.split(",") if address.strip()]


def _clean(text: str) -> str:
    if not settings.EMAIL_HOST:
        raise ValidationError("There is no mail server. Set EMAIL_URL, and restart.")
    for address in _addresses(text) or [""]:
        validate_email(address)
    return ", ".join(_addresses(text))


EMAIL = Kind(
    name="email",
    label="Email",
    description="One thread of mail for each incident, in text and HTML.",
    inputs={"address": Input("Recipients", "Separated by commas.", _clean)},
    connect=lambda target: Mail(tuple(_addresses(target.address))),
    recipients=lambda target: _addresses(target.address),
    default_name="Default email",
    default=lambda: Target(", ".join(settings.ALERT_EMAILS)) if settings.ALERT_EMAILS else None,
)
