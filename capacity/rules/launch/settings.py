"""Launches that AWS refuses for a fault in their settings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from capacity.analysis.shortfall import shortfall_of
from capacity.core.attempts import ErrorType, LaunchAttempt
from capacity.core.coverage import ResourceType
from capacity.core.findings import (
    CausePriority,
    Confidence,
    Evidence,
    Finding,
    RuledOut,
    RuleResult,
)
from capacity.core.pools import LaunchSpec, Pool
from capacity.core.rule import lacking, pool_rule
from capacity.core.snapshot import Snapshot
from capacity.rules import fixes
from capacity.rules.evidence import gist, setting
from capacity.rules.pool_findings import pool_finding, ruled_out_by_errors
from capacity.wording import listed


@pool_rule(
    "launch-template-invalid",
    priority=370,
    title="Launch template invalid",
    meaning="Launches fail because of the AMI, a security group, the key pair, the instance "
    "profile, a volume or another option. The confidence is only `possible` if AWS says no more "
    "than that the configuration is not supported.",
    evidence="AWS's error message, and any launch template change just before.",
    fix="Correct the setting in a new version of the launch template.",
)
def template_invalid(snapshot: Snapshot, pool: Pool) -> Iterator[RuleResult]:
    shortfall = shortfall_of(snapshot, pool)
    errors, unclear = (
        shortfall.errors_of(ErrorType.INVALID_TEMPLATE),
        shortfall.errors_of(ErrorType.UNSUPPORTED),
    )
    images = (snapshot.images.get(launch.image_id or "") for launch in pool.launches)
    unusable = next(
        (i for i in images if i and i.state in ("deregistered", "disabled", "failed")), None
    )
    if errors:
        summary, explains = (
            f"AWS rejects the pool's launch settings: {gist(errors[0].text)}",
            CausePriority.MESSAGE,
        )
    elif unusable:
        summary, explains = (
            f"The pool's AMI {unusable.id} is {unusable.state}.",
            CausePriority.CIRCUMSTANCE,
        )
    elif unclear:
        summary = (
            "AWS does not support the pool's combination of instance type, AMI and launch options."
        )
        explains = CausePriority.SYMPTOM
    else:
        yield ruled_out_by_errors(snapshot, template_invalid.id, pool, "an invalid launch template")
        return
    launch = next(iter(pool.launches), LaunchSpec(None))
    image = f" from {launch.image_id}" if launch.image_id else ""
    evidence = setting(
        pool,
        "types",
        f"The pool launches {listed(pool.instance_types) or 'instances'}{image}.",
    )
    # Without a group, the launcher writes the template, or sends the settings with each call.
    where = "in a new launch template version"
    if (
        pool.launcher_ids
        or pool.traits.managed_by
        or pool.requested_is_lower_bound
        or pool.launch_of(None).configuration
        or not (pool.group_name or launch.template)
    ):
        where = "in the config of the tool that launches these nodes"
    fix = fixes.show_template(snapshot, pool, f"Correct the rejected setting {where}.")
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
    rule = architecture_mismatch.id
    errors = shortfall_of(snapshot, pool).errors_of(ErrorType.ARCHITECTURE)
    wrong = [launch for launch in pool.launches if _cannot_boot(snapshot, launch)]
    if wrong or errors:
        yield _wrong_architecture(snapshot, pool, wrong, errors)
    elif all(launch.architecture for launch in pool.launches):
        yield RuledOut(rule, pool.name, "The AMI's architecture matches the instance types.")
    elif pool.gap and (unread := lacking(snapshot, rule, pool.name, ResourceType.IMAGES)):
        yield unread


def _wrong_architecture(
    snapshot: Snapshot, pool: Pool, wrong: list[LaunchSpec], errors: list[LaunchAttempt]
) -> Finding:
    launch = next(iter(wrong or pool.launches), LaunchSpec(None))
    names = [x.instance_type for x in wrong]
    types = listed(names) or "The instance type"
    image = f"{launch.architecture or ''} image {launch.image_id or ''}".strip()
    suitable = [name for name in pool.instance_types if name not in names]
    if wrong and suitable:
        advice = f"Remove {types}, or give that type its own AMI."
        fix = fixes.set_types(snapshot, pool, suitable, advice)
    else:
        fix = fixes.show_template(
            snapshot, pool, "Use an AMI built for the instance type's architecture."
        )
    evidence = [
        Evidence(f"{info.name} runs {listed(info.architectures)}.", location=pool.locate("types"))
        for info in filter(None, map(snapshot.type_info, names))
    ]
    return pool_finding(
        snapshot,
        pool,
        architecture_mismatch.id,
        f"{types} cannot boot the {image}.",
        evidence,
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
