"""Email in text and HTML, through Django's SMTP backend."""

from __future__ import annotations

import smtplib
import textwrap
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parseaddr

from django.conf import settings
from django.core.mail import EmailMultiAlternatives
from django.core.mail.backends.smtp import EmailBackend
from django.core.mail.message import sanitize_address
from django.template.loader import render_to_string

from dashboard.channels import transport
from dashboard.channels.http import network_fault
from dashboard.channels.message import Message, Section, Tone, one_line, printable, shorten
from dashboard.channels.transport import DeliveryError, Envelope

SUBJECT_LIMIT = 200
LIST_LIMIT = 200  # Gmail hides the end of a message beyond about 100 kB
COLOURS = {
    Tone.PROBLEM: "#b42318",
    Tone.WARNING: "#93540a",
    Tone.GOOD: "#067647",
    Tone.NEUTRAL: "#475467",
}

Refusals = dict[str, tuple[int, bytes]]


@dataclass(frozen=True)
class Mail:
    recipients: tuple[str, ...]

    def send(self, envelope: Envelope) -> str:
        if not settings.EMAIL_HOST:
            raise DeliveryError("EMAIL_URL is not set, so there is no mail server.", retry=False)
        mail = self._compose(envelope)
        owed = {sanitize_address(x, "utf-8"): x for x in mail.to if x not in envelope.reached}
        try:
            refused = _hand_over(mail, list(owed)) if owed else {}
        except smtplib.SMTPRecipientsRefused as error:  # nobody got it
            raise _refusal(error.recipients, ()) from None
        except smtplib.SMTPAuthenticationError as error:
            reason = f"The mail server refused the login in EMAIL_URL ({error.smtp_code})."
            raise DeliveryError(reason, retry=error.smtp_code < 500) from None
        except smtplib.SMTPResponseException as error:
            reason = f"The mail server answered {_words(error.smtp_code, error.smtp_error)}"
            raise DeliveryError(reason, retry=error.smtp_code < 500) from None
        except smtplib.SMTPNotSupportedError as error:
            raise DeliveryError(f"Check EMAIL_URL: {error}", retry=False) from None
        except OSError as error:
            reason = f"Cannot reach {settings.EMAIL_HOST}: {network_fault(error)}"
            raise DeliveryError(reason, retry=True) from None
        if refused:
            raise _refusal(refused, tuple(x for plain, x in owed.items() if plain not in refused))
        return str(mail.extra_headers["Message-ID"])

    def _compose(self, envelope: Envelope) -> EmailMultiAlternatives:
        sender = parseaddr(sanitize_address(settings.DEFAULT_FROM_EMAIL, "utf-8"))[1]
        headers = {
            "Message-ID": f"<{envelope.uid}@{sender.rpartition('@')[2]}>",
            "Auto-Submitted": "auto-generated",
        }
        if envelope.reply_to:
            headers |= {"In-Reply-To": envelope.reply_to, "References": envelope.reply_to}
        # A mail program would decode "=?utf-8?...?=" in a name, perhaps into a line break.
        subject = shorten(one_line(envelope.message.title), SUBJECT_LIMIT).replace("=?", "= ?")
        mail = EmailMultiAlternatives(
            subject, as_text(envelope.message), to=self.recipients, headers=headers
        )
        mail.attach_alternative(as_html(envelope.message), "text/html")
        return mail


def as_text(message: Message) -> str:
    parts = [
        one_line(message.title),
        one_line(" · ".join(filter(None, [message.label, message.place]))),
        *(_section_text(section.as_plain_text()) for section in message.sections),
        "\n".join(filter(None, [one_line(message.footer), f"{message.link_text}: {message.link}"])),
    ]
    return "\n\n".join(parts) + "\n"


def as_html(message: Message) -> str:
    context = {
        "message": message,
        "colour": COLOURS[message.tone],
        "sections": [(section, _lines(section)) for section in message.sections],
    }
    return printable(render_to_string("alerts/email.html", context))


def _lines(section: Section) -> list[str]:
    lines = [one_line(line) for line in section.lines[:LIST_LIMIT]]
    if left_out := len(section.lines) - len(lines):
        lines.append(f"and {left_out} more")
    return lines


def _section_text(section: Section) -> str:
    mark = "- " if section.listed else "> " if section.quoted else ""
    lines = [one_line(section.heading), *(f"  {mark}{line}" for line in _lines(section))]
    if section.code:
        lines += ["", textwrap.indent(printable(section.code), "    ")]
    if section.remark:
        lines.append(f"  {one_line(section.remark)}")
    return "\n".join(lines)


def _hand_over(mail: EmailMultiAlternatives, recipients: list[str]) -> Refusals:
    """Like the backend's send_messages, which does not tell when some recipients are refused."""
    backend = EmailBackend(timeout=transport.TIMEOUT_SECONDS)
    try:
        backend.open()
        assert backend.connection
        return backend.connection.sendmail(
            sanitize_address(mail.from_email, "utf-8"),
            recipients,
            mail.message().as_bytes(linesep="\r\n"),  # type: ignore[call-arg]
        )
    finally:
        with suppress(OSError):  # an error on QUIT does not undo the delivery
            backend.close()


def _refusal(refused: Refusals, reached: tuple[str, ...]) -> DeliveryError:
    words = "; ".join(f"{address} ({_words(*answer)})" for address, answer in refused.items())
    passing = any(code < 500 for code, _ in refused.values())
    return DeliveryError(f"The mail server refused {words}", retry=passing, reached=reached)


def _words(code: int, text: bytes | str) -> str:
    words = text.decode(errors="replace") if isinstance(text, bytes) else text
    if settings.EMAIL_HOST_PASSWORD:
        words = words.replace(settings.EMAIL_HOST_PASSWORD, "…")
    return f"{code} {shorten(one_line(words), 200)}"
