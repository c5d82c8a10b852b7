"""Turns AWS's answers into what the AWS CLI prints, less what must not or need not be kept.

botocore's XML parser would take a quarter of a large poll. This one is compiled from the same
models, and never visits the fields that are dropped.
"""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from sys import intern
from typing import Any
from xml.etree.ElementTree import Element, ParseError, fromstring

from capacity.aws_calls.row import Record
from capacity.collect.aws.errors import UnreadableResponse

Converter = Callable[[Element], Any]

_NEVER_KEPT = {"UserData"}
_INSTANCE_FIELDS = {
    "Architecture",
    "CapacityBlockId",
    "CapacityReservationId",
    "CapacityReservationSpecification",
    "ImageId",
    "InstanceId",
    "InstanceLifecycle",
    "InstanceType",
    "LaunchTime",
    "Operator",
    "Placement",
    "PlatformDetails",
    "PrivateDnsName",
    "State",
    "StateReason",
    "StateTransitionReason",
    "SubnetId",
    "Tags",
    "UsageOperation",
    "VpcId",
}
_IMAGE_FIELDS = {"Architecture", "ImageId", "Name", "PlatformDetails", "State", "UsageOperation"}
_KEPT_FIELDS = {("ec2", "Instance"): _INSTANCE_FIELDS, ("ec2", "Image"): _IMAGE_FIELDS}
_SCALARS: dict[str, Converter] = {
    "boolean": lambda node: node.text == "true",
    "integer": lambda node: int(node.text or 0),
    "long": lambda node: int(node.text or 0),
    "float": lambda node: float(node.text or 0),
    "double": lambda node: float(node.text or 0),
    "timestamp": lambda node: datetime.fromisoformat(node.text or "").isoformat(),
}
_converters: dict[tuple[str, str], Converter] = {}


def parse_xml(
    operation_model: Any, response_dict: Record, customized_response_dict: Record, **_: Any
) -> None:
    """A handler of botocore's before-parse event. Errors are left for botocore to parse."""
    model, name = operation_model.service_model, operation_model.name
    if response_dict["status_code"] != 200 or model.resolved_protocol not in ("ec2", "query"):
        return
    try:
        body = response_dict["body"]
        root = fromstring(_without_interfaces(body) if name == "DescribeInstances" else body)
    except ParseError as error:
        raise UnreadableResponse from error
    result = root.find(f"{{*}}{name}Result") if model.resolved_protocol == "query" else root
    if result is None or not root.tag.endswith(f"{name}Response"):
        raise UnreadableResponse
    namespace = root.tag.removesuffix(f"{name}Response")
    if (name, namespace) not in _converters:
        shape = operation_model.output_shape
        _converters[name, namespace] = _compile(shape, model.service_name, namespace)
    customized_response_dict.update(_converters[name, namespace](result))
    response_dict["body"] = f"<Response><{name}Result/></Response>".encode()


def as_printed(value: Any) -> Any:
    """The same for an answer that botocore parsed."""
    if isinstance(value, dict):
        return {key: as_printed(item) for key, item in value.items() if key not in _NEVER_KEPT}
    if isinstance(value, list):
        return [as_printed(item) for item in value]
    return value.astimezone(UTC).isoformat() if isinstance(value, datetime) else value


def _without_interfaces(body: bytes) -> bytes:
    """They are most of an instance's XML. A value cannot hold these marks, since "<" is escaped."""
    first, *others = body.split(b"<networkInterfaceSet>")
    return b"".join([first, *(part.partition(b"</networkInterfaceSet>")[2] for part in others)])


def _compile(shape: Any, service: str, namespace: str) -> Converter:
    if shape.type_name == "list":
        item = _compile(shape.member, service, namespace)
        return lambda node: [item(child) for child in node]
    if shape.type_name != "structure":
        return _SCALARS.get(shape.type_name, _text)
    kept = _KEPT_FIELDS.get((service, shape.name), shape.members)
    fields = {
        namespace + member.serialization.get("name", name): (
            name,
            _compile(member, service, namespace),
        )
        for name, member in shape.members.items()
        if name in kept and name not in _NEVER_KEPT
    }
    # Most fields are text, which is read without a call.
    texts = {tag: name for tag, (name, convert) in fields.items() if convert is _text}

    def structure(node: Element) -> Record:
        record: Record = {}
        for child in node:
            if name := texts.get(child.tag):
                record[name] = intern(child.text or "")
            elif field := fields.get(child.tag):
                record[field[0]] = field[1](child)
        return record

    return structure


def _text(node: Element) -> str:
    return intern(node.text or "")  # a fleet repeats the same few tags, types and zones
