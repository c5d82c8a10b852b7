"""What launches outside Auto Scaling refer to, and whether any of them is failing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime

from capacity.aws_calls.row import Record
from capacity.collect.aws.cloudtrail import WINDOW
from capacity.launch_events import record_of
from capacity.launch_events.fields import at, named
from capacity.times import parse_time

MOST_TEMPLATES = 50  # versions; each costs a call unless it is the latest or the default
MOST_TYPES = 200

Version = tuple[str, str]  # a template's id or name, and the version as the launch gave it


@dataclass
class DirectLaunches:
    """In each list, what failed launches name comes first."""

    templates: list[Version] = field(default_factory=list)
    failed_templates: set[Version] = field(default_factory=set)
    types: list[str] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    targets_resource_group: bool = False
    failing: bool = False

    @classmethod
    def of(cls, events: list[Record], reservations: list[Record], now: datetime) -> DirectLaunches:
        """`events` are newest first, and `reservations` are DescribeInstances' own."""
        records = [record_of(event) for event in events]
        failed = [record for record in records if _fell_short(record)]
        records = [*failed, *records]
        versions = [version for record in records for version in _versions(record)]
        versions += _tagged_versions(instances_in(reservations))
        return cls(
            templates=list(dict.fromkeys(versions))[:MOST_TEMPLATES],
            failed_templates={version for record in failed for version in _versions(record)},
            types=_texts(records, "instanceType")[:MOST_TYPES],
            images=_texts(records, "imageId"),
            targets_resource_group=any("ResourceGroupArn" in e["CloudTrailEvent"] for e in events),
            failing=any(
                (now - parse_time(r["eventTime"])).total_seconds() < WINDOW for r in failed
            ),
        )


def instances_in(reservations: list[Record]) -> list[Record]:
    return [instance for launch in reservations for instance in launch.get("Instances", [])]


def any_stopped(reservations: list[Record]) -> bool:
    states = (instance.get("State") or {} for instance in instances_in(reservations))
    return any(state.get("Name") in ("stopped", "stopping") for state in states)


def _fell_short(record: Record) -> bool:
    if code := record.get("errorCode"):
        return "DryRunOperation" not in str(code)
    response = record.get("responseElements")
    launched = len(at(response, "instancesSet", "items"))
    asked = next(named(record.get("requestParameters"), "maxCount"), None)
    partial = isinstance(asked, int) and 0 < launched < asked
    return partial or bool(at(response, "CreateFleetResponse", "errorSet", "item"))


def _versions(record: Record) -> Iterator[Version]:
    """A fleet's response gives the number that `$Latest` stood for at the time."""
    found = [*named(record, "launchTemplate"), *named(record, "launchTemplateSpecification")]
    for reference in at(found):
        fields = {key.lower(): value for key, value in reference.items()}
        if template := fields.get("launchtemplateid") or fields.get("launchtemplatename"):
            yield str(template), str(fields.get("version") or "$Default")


def _tagged_versions(instances: list[Record]) -> Iterator[Version]:
    for instance in instances:
        tags = {tag.get("Key"): tag.get("Value") for tag in instance.get("Tags") or []}
        template = tags.get("aws:ec2launchtemplate:id")
        if template and "aws:autoscaling:groupName" not in tags:
            yield template, tags.get("aws:ec2launchtemplate:version") or "$Default"


def _texts(records: list[Record], name: str) -> list[str]:
    return list(dict.fromkeys(text for text in named(records, name) if isinstance(text, str)))
