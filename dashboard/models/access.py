"""Tokens, single sign-on identities and the record of changes. An operator is a staff user."""

from __future__ import annotations

from django.conf import settings
from django.db import models
from django.utils import timezone


class ApiToken(models.Model):
    """Opens the API and the metrics. Only the secret's hash is kept."""

    class Scope(models.TextChoices):
        READ = "read", "Read only"
        WRITE = "write", "Read, and respond to incidents"

    name = models.CharField(max_length=100, unique=True)
    digest = models.CharField(max_length=64, unique=True)
    scope = models.CharField(max_length=10, choices=Scope, default=Scope.READ)
    created_by = models.TextField()
    created_at = models.DateTimeField(default=timezone.now)
    expires_at = models.DateTimeField(null=True)
    used_at = models.DateTimeField(null=True)

    class Meta:
        ordering = ["name"]

    @property
    def expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= timezone.now()


class AuditEntry(models.Model):
    """Names are copied, so that an entry outlives its author and its subject."""

    at = models.DateTimeField(default=timezone.now, db_index=True)
    author = models.TextField()
    action = models.TextField()
    subject = models.TextField()
    detail = models.TextField(blank=True)


class Submission(models.Model):
    """A form that was just sent, and its encrypted answer once there is one."""

    key = models.CharField(max_length=64, primary_key=True)
    answer = models.TextField(blank=True)
    expires_at = models.DateTimeField()


class SsoIdentity(models.Model):
    """Who a user is at the provider. An email address may change hands; a subject does not."""

    user = models.OneToOneField(settings.AUTH_USER_MODEL, models.CASCADE, related_name="sso")
    issuer = models.TextField()
    subject = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["issuer", "subject"], name="one_identity")]
