"""Remembers the answer to a form for a moment, so that the same form sent twice acts once."""

from __future__ import annotations

import time
from base64 import urlsafe_b64encode
from datetime import timedelta

from cryptography.fernet import Fernet
from django.utils import timezone
from django.utils.crypto import salted_hmac

from dashboard.models import Submission

ANSWER_KEPT = timedelta(seconds=30)
LONGEST_VIEW = timedelta(minutes=2)  # after this, the process that took the form is presumed dead
WAIT_SECONDS = 20


class Sent:
    """One sending of a form.

    An answer may show a new token. It is encrypted with a key made from the request, which is
    stored nowhere, so only a repeat of that request can read it.
    """

    def __init__(self, request_text: str) -> None:
        secret = salted_hmac("submission", request_text, algorithm="sha512").digest()
        self._key, self._cipher = secret[:32].hex(), Fernet(urlsafe_b64encode(secret[32:]))

    def claim(self) -> bool:
        """True for the first of several equal requests, in whichever process."""
        now = timezone.now()
        Submission.objects.filter(expires_at__lt=now).delete()
        return Submission.objects.get_or_create({"expires_at": now + LONGEST_VIEW}, key=self._key)[
            1
        ]

    def keep(self, answer: bytes) -> None:
        Submission.objects.filter(key=self._key).update(
            answer=self._cipher.encrypt(answer).decode(), expires_at=timezone.now() + ANSWER_KEPT
        )

    def release(self) -> None:
        Submission.objects.filter(key=self._key).delete()

    def first_answer(self) -> bytes | None:
        """Waits for it. None if the first request failed, or is still running."""
        deadline = time.monotonic() + WAIT_SECONDS
        while row := Submission.objects.filter(key=self._key).first():
            if row.answer:
                return self._cipher.decrypt(row.answer)
            if time.monotonic() > deadline:
                break
            time.sleep(0.1)
        return None
