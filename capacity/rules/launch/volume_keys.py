"""Instances that are terminated at boot because their volume's KMS key cannot be used."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.aws_cli import aws
from capacity.analysis.launch_errors import error_type
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import LOOP_LENGTH, ErrorType, LaunchAttempt
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    Fix,
    RuleResult,
    Severity,
)
from capacity.core.pools import Pool
from capacity.core.resources import Instance
from capacity.core.rule import pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules.launch.scaling import killed_at_boot
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed


@pool_rule(
    "kms-key-unusable",
    priority=360,
    title="Volume key unusable",
    meaning="Instances terminate at boot because their EBS volume's KMS key cannot be used. With "
    "only `Client.InternalError` to go by, the confidence is `possible`.",
    evidence="The termination reason, and the template's key.",
    fix="Enable the key, and let the role that launches use it.",
)
def kms_key(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall, terminated = shortfall_of(snapshot, pool), killed_at_boot(snapshot, pool)
    errors = shortfall.errors_of(ErrorType.KMS_KEY) or shortfall.errors_of(ErrorType.CLIENT_ERROR)
    if len(terminated) >= LOOP_LENGTH:  # the count may look right, as each launch succeeds
        yield replace(_key_unusable(snapshot, pool, errors, terminated), severity=Severity.ERROR)
    elif errors or (terminated and shortfall.short and not shortfall.latest):
        yield _key_unusable(snapshot, pool, errors, terminated)
    else:
        yield ruled_out_by_errors(snapshot, kms_key.id, pool, "an unusable KMS key on a volume")


def _key_unusable(
    snapshot: Snapshot, pool: Pool, errors: list[LaunchAttempt], terminated: list[Instance]
) -> Finding:
    for_key = [i for i in terminated if error_type(i.state_reason) is ErrorType.KMS_KEY]
    keys = _volume_keys(pool)
    evidence = [
        Evidence(i.state_reason, quoted=True, at=i.launched_at, ref=i.id)
        for i in (for_key or terminated)[:1]
    ]
    unnamed = "the AMI's KMS key, or the account's default EBS key"
    evidence.append(Evidence(f"The pool's volumes use {listed(keys) or unnamed}."))
    sure = for_key or any(failed.error_type is ErrorType.KMS_KEY for failed in errors)
    summary = "Instances terminate at boot, " + (
        "because their volume's KMS key cannot be used."
        if sure
        else "with an error that usually means an unusable KMS key."
    )
    finding = pool_finding(
        snapshot,
        pool,
        kms_key.id,
        summary,
        evidence,
        _allow_key(snapshot, pool, keys),
        errors=errors,
        explains=CausePriority.CIRCUMSTANCE,
    )
    return finding if sure else replace(finding, confidence=Confidence.POSSIBLE)


def _volume_keys(pool: Pool) -> list[str]:
    settings = [launch.template.settings for launch in pool.launches if launch.template]
    return sorted({value for s in settings for key, value in s.items() if key.endswith("KmsKeyId")})


def _allow_key(snapshot: Snapshot, pool: Pool, keys: list[str]) -> Fix:
    callers = (attempt.caller for attempt in pool.attempts if attempt.caller)
    role = "the role AWSServiceRoleForAutoScaling" if pool.group_name else "the launcher's role"
    advice = f"Enable the KMS key, and let {next(callers, role)} use it and create grants."
    if keys:
        return Fix(advice, aws(snapshot, "kms", "describe-key", "--key-id", keys[0]))
    return Fix(advice, aws(snapshot, "ec2", "get-ebs-default-kms-key-id"))
