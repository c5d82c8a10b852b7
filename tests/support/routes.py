"""Every route of the URLconf, with its parameters filled in, so that new ones are tested too."""

import re
from datetime import timedelta

from django.urls import URLResolver, get_resolver
from django.utils import timezone

from dashboard.models import (
    ApiToken,
    Channel,
    Incident,
    OwnRate,
    Pool,
    Reservation,
    Scope,
    Silence,
    Source,
)
from dashboard.services.access import tokens

# The word before a parameter says what it stands for.
ROWS = {
    "channels": Channel.objects.all(),
    "coverage": Scope.objects.all(),
    "incidents": Incident.objects.filter(state="open"),
    "pools": Pool.objects.filter(health="error"),
    "rates": OwnRate.objects.all(),
    "reservations": Reservation.objects.filter(state="active"),
    "silences": Silence.objects.all(),
    "sources": Source.objects.filter(kind=Source.Kind.AWS),
    "tokens": ApiToken.objects.all(),
}
WORDS = {"report": "markdown"}


def add_what_polls_do_not():
    tokens.issue("operator", "prometheus", days=30)
    Channel.objects.create(name="team", kind="email", address="team@example.com")
    OwnRate.objects.create(subject="g5.xlarge", usd=1)
    now = timezone.now()
    Silence.objects.create(
        pools="none", reason="maintenance", created_at=now, expires_at=now + timedelta(hours=1)
    )


def every_path():
    return list(dict.fromkeys(map(_filled, _patterns(get_resolver().url_patterns))))


def _patterns(entries, prefix="/"):
    for entry in entries:
        if isinstance(entry, URLResolver):
            yield from _patterns(entry.url_patterns, prefix + str(entry.pattern))
        else:
            yield prefix + str(entry.pattern)


def _filled(pattern):
    def example(match):
        word = match[1]
        assert word in ROWS | WORDS, f"add an example for {pattern} to {__name__}"
        return f"{word}/{WORDS.get(word) or ROWS[word].earliest('pk').pk}"

    return re.sub(r"([\w-]*)/<[^>]+>", example, pattern)
