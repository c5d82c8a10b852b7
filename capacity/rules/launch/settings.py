"""Launches that AWS refuses, or that die at boot, for a fault in the template or the account."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.aws_cli import aws
from capacity.analysis.launch_errors import error_type
from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Fix,
    RuledOut,
    RuleResult,
    Severity,
)
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import setting
from capacity.rules.launch.scaling import LOOP_REPLACEMENTS, killed_at_boot
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed

# What to do, by a word of AWS's message.
_REMEDIES = {
    "Free Tier": "Move the account to a paid plan, or use a type of the free tier.",
    "Marketplace": "Subscribe to the image's product at the address that AWS gives.",
    "service-linked": "Create the role once: aws iam create-service-linked-role "
    "--aws-service-name spot.amazonaws.com",
}


@pool_rule(
    "account-restricted",
    priority=390,
    title="Account restricted",
    meaning="The account is blocked, limited to the free tier, or lacks a subscription or a "
    "service role.",
    evidence="AWS's words.",
    fix="Lift the restriction that AWS names.",
)
def account_restricted(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.ACCOUNT_RESTRICTED)
    if not errors:
        yield ruled_out_by_errors(
            snapshot, account_restricted.id, pool, "a restriction on the account"
        )
        return
    remedies = (remedy for word, remedy in _REMEDIES.items() if word in errors[0].text)
    fix = Fix(next(remedies, "Open an account case with AWS Support, quoting its message."))
    summary = f"The account may not launch this: {_gist(errors[0].text)}"
    finding = pool_finding(snapshot, pool, account_restricted.id, summary, [], fix, errors=errors)
    yield replace(finding, shared_cause=f"{account_restricted.id} {snapshot.account}")


def _gist(message: str) -> str:
    """The first sentence that says something of its own."""
    framing = ("Could not launch", "You must use a valid", "Launching EC2 instance failed")
    sentences = (s for s in message.split(". ") if not s.startswith(framing))
    return " ".join(next(sentences, message).split())[:160].rstrip(".") + "."


@pool_rule(
    "launch-template-invalid",
    priority=370,
    title="Launch template invalid",
    meaning="An image, security group, key, profile, volume or option makes launches fail. Only "
    "possible when AWS says no more than that the configuration is not supported.",
    evidence="AWS's words, and any template change just before.",
    fix="Correct the setting in a new version.",
)
def template_invalid(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors, unclear = (
        shortfall.errors_of(ErrorType.INVALID_TEMPLATE),
        shortfall.errors_of(ErrorType.UNSUPPORTED),
    )
    images = (snapshot.images.get(launch.image_id or "") for launch in pool.launches)
    dead = next(
        (i for i in images if i and i.state in ("deregistered", "disabled", "failed")), None
    )
    if errors:
        summary, explains = (
            f"AWS refuses its launch settings: {_gist(errors[0].text)}",
            CausePriority.MESSAGE,
        )
    elif dead:
        summary, explains = f"Its image {dead.id} is {dead.state}.", CausePriority.CIRCUMSTANCE
    elif unclear:
        summary = "AWS does not support some combination of its type, image and options."
        explains = CausePriority.SYMPTOM
    else:
        yield ruled_out_by_errors(
            snapshot, template_invalid.id, pool, "a fault in its launch template"
        )
        return
    launch = next(iter(pool.launches), LaunchSpec(None))
    evidence = setting(
        pool,
        "types",
        f"It launches {listed(pool.instance_types) or 'its type'} from "
        f"{launch.image_id or 'its image'}.",
    )
    fix = fixes.show_template(snapshot, pool, "Correct the setting in a new template version.")
    finding = pool_finding(
        snapshot,
        pool,
        template_invalid.id,
        summary,
        [evidence],
        fix,
        errors=errors,
        explains=explains,
    )
    yield (
        replace(finding, confidence=Confidence.POSSIBLE)
        if explains is CausePriority.SYMPTOM
        else finding
    )


@pool_rule(
    "architecture-mismatch",
    priority=380,
    uses=(ResourceType.IMAGES,),
    title="Image and type differ in architecture",
    meaning="A listed type cannot boot the pool's image.",
    evidence="The image's architecture and the type's.",
    fix="Use a matching image, or remove the type.",
)
def architecture_mismatch(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.ARCHITECTURE)
    wrong = [launch for launch in pool.launches if _cannot_boot(snapshot, launch)]
    if not wrong and not errors:
        if all(launch.architecture for launch in pool.launches):
            yield RuledOut(architecture_mismatch.id, pool.name, "Its image suits its types.")
        elif pool.gap and (
            unread := lacking(snapshot, architecture_mismatch.id, pool.name, ResourceType.IMAGES)
        ):
            yield unread
        return
    launch = next(iter(wrong or pool.launches), LaunchSpec(None))
    types = listed(x.instance_type for x in wrong) or "Its type"
    image = f"{launch.architecture or ''} image {launch.image_id or ''}".strip()
    suitable = [name for name in pool.instance_types if all(x.instance_type != name for x in wrong)]
    if wrong and suitable:
        fix = fixes.set_types(
            snapshot, pool, suitable, f"Remove {types}, or give it its own image."
        )
    else:
        fix = fixes.show_template(snapshot, pool, "Use an image built for the type's architecture.")
    yield pool_finding(
        snapshot,
        pool,
        architecture_mismatch.id,
        f"{types} cannot boot the {image}.",
        [
            Evidence(
                f"{info.name} runs {listed(info.architectures)}.", location=pool.locate("types")
            )
            for x in wrong
            if (info := snapshot.type_info(x.instance_type))
        ],
        fix,
        errors=errors,
        explains=CausePriority.NOTHING if suitable else CausePriority.CONTRADICTION,
        breaks_config=True,
        setting="types",
    )


def _cannot_boot(snapshot: Snapshot, launch: LaunchSpec) -> bool:
    info = snapshot.type_info(launch.instance_type)
    return bool(
        launch.architecture
        and info
        and info.architectures
        and launch.architecture not in info.architectures
    )


@pool_rule(
    "kms-key-unusable",
    priority=360,
    title="Volume key unusable",
    meaning="Instances die at boot on their volume's KMS key. A bare `Client.InternalError` makes "
    "this only possible.",
    evidence="The termination reason, and the template's key.",
    fix="Enable the key, and let Auto Scaling's service role use it.",
)
def kms_key(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors, bare = (
        shortfall.errors_of(ErrorType.KMS_KEY),
        shortfall.errors_of(ErrorType.CLIENT_ERROR),
    )
    victims = killed_at_boot(snapshot, pool)
    dead = [i for i in victims if error_type(i.state_reason) is ErrorType.KMS_KEY]
    looping = len(victims) >= LOOP_REPLACEMENTS
    if not (errors or bare or looping or (victims and shortfall.short and not shortfall.latest)):
        yield ruled_out_by_errors(snapshot, kms_key.id, pool, "a volume key")
        return
    settings = [x.template.settings for x in pool.launches if x.template]
    keys = sorted({value for s in settings for key, value in s.items() if key.endswith("KmsKeyId")})
    evidence = [
        Evidence(i.state_reason, quoted=True, at=i.launched_at, ref=i.id)
        for i in (dead or victims)[:1]
    ]
    evidence.append(
        Evidence(f"Its volumes use {listed(keys) or 'the key of the image, or the default key'}.")
    )
    words = (
        ("kms", "describe-key", "--key-id", keys[0])
        if keys
        else ("ec2", "get-ebs-default-kms-key-id")
    )
    fix = Fix(
        "Enable the key, and let the role AWSServiceRoleForAutoScaling use it and create grants.",
        aws(snapshot, *words),
    )
    sure = bool(errors or dead)
    summary = "Instances die at boot, " + (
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
        fix,
        errors=errors or bare,
        explains=CausePriority.CIRCUMSTANCE,
    )
    if looping:  # the count may look right, since each launch succeeds
        finding = replace(finding, severity=Severity.ERROR)
    yield finding if sure else replace(finding, confidence=Confidence.POSSIBLE)
