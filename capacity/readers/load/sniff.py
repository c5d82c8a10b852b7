"""What a file is, going by its content, before or after it failed to parse."""

from __future__ import annotations

import json
import re

from capacity.core.documents import InputError
from capacity.readers.aws.records import LISTINGS
from capacity.readers.kubernetes.workloads import CONTROLLERS

_HEAD = 8192
_KEYS = "|".join(key for key in LISTINGS if key[0].isupper())
_AWS_OUTPUT = re.compile(
    rf'^[\s{{\[]{{0,12}}"(?:{_KEYS})"\s*:\s*(?:\[|\Z)|^(?:- )?(?:{_KEYS}):(?: \[|\n *- |\s*\Z)'
    r'|^[\s{]{0,12}"?(?:nodegroupName|nodegroupArn|AutoScalingGroupARN|ActivityId|AmiLaunchIndex'
    r'|CapacityReservationArn|AvailableInstanceCount|AvailableIpAddressCount)"?\s*:',
    re.MULTILINE,
)
_MANIFEST = re.compile(r'^[\s{]{0,8}"?apiVersion"?\s*:', re.MULTILINE)
_KINDS = "|".join(kind for kinds in CONTROLLERS.values() for kind in kinds)
_JUDGED_MANIFEST = re.compile(
    rf"""(?:^|"(?=kind"))kind"?[ \t]*:?[ \t]*["']?(?:{_KINDS}|Pod|Node|DaemonSet|Event|\w*List)\b"""
    r"""|apiVersion"?[ \t]*:[ \t]*["']?(?:eksctl|karpenter|kueue|eks\.amazonaws)"""
    r"""|\bcontainers"?[ \t]*:|\bname"?: *["']?(?:aws-auth|cluster-autoscaler-status)\b""",
    re.MULTILINE,
)
_OTHER_CONFIG = re.compile(
    r'^\s{0,8}"?(?:AWSTemplateFormatVersion|available_node_types|HeadNode|SlurmQueues'
    r'|managedNodeGroups|nodeGroups|terraform_version)"?\s*:|"?Type"?\s*:\s*["\']?AWS::',
    re.MULTILINE,
)
_TABLE = re.compile(r"\s*-{10,}\n\| +(?:Describe|Get|List)[A-Za-z]+ +\|")
_TEXT = re.compile(
    rf"(?:(?:{_KEYS.upper()}|NODEGROUP|CLUSTER)\t|\d{{12}}\tarn:aws"
    r"|[^\n]{0,200}\b(?:cr|i|lt|subnet)-[0-9a-f]{8,17}\t)"
)
_HCL = re.compile(
    r'^(?:(?:resource|data) +"[\w-]+" +"[\w-]+"|(?:module|variable|provider) +"[\w-]+"|locals) *\{',
    re.MULTILINE,
)
_YAML_START = re.compile(
    r"(?:[ \t]*+(?:#[^\n]*+)?\n)*+[ \t]*(?:---|%YAML|- |[\"']?[\w./:-]+[\"']?[ \t]*:(?:\s|\Z))"
)
_TEMPLATE = re.compile(r"\{\{|\{%|<%|%\{|^[ \t]*\$\{?\w", re.MULTILINE)
_PLACEHOLDER = re.compile(r"\$\{|\$\(|<[\w -]+>|^\s*(?:- )?\.\.\.\s*$|[:-] +[@%]\w", re.MULTILINE)
_MIME = re.compile(r"\s*(?:MIME-Version:|Content-Type: *multipart/)", re.IGNORECASE)
_CLI_ERROR = re.compile(r"\s*(?:aws: \[ERROR\]: )?(An error occurred \(\w+\) when calling the \w+)")


def decode(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 as PowerShell writes it. Appended outputs each bring their own BOM."""
    text = data.decode(json.detect_encoding(data), errors)
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def head(data: bytes, size: int = _HEAD) -> str | None:
    """Enough to tell what kind of file this is, but not to read values from. None if binary."""
    text = decode(data[:size], "replace")
    return None if re.search(r"[\x00-\x06]", text[:64]) else text


def unfenced(text: str) -> str:
    """Text copied from a chat or a ticket, without its code fence. Lines keep their numbers."""
    opening = re.match(r"\s*```\w*(?=\n)", text)
    if not opening or not (body := text.rstrip()).endswith("\n```"):
        return text
    return "\n" * opening[0].count("\n") + body[opening.end() : -3]


def human_output(text: str) -> str | None:
    """Which of the AWS CLI's formats for people this is, if any."""
    head = text[:_HEAD]
    return "table" if _TABLE.match(head) else "text" if _TEXT.match(head) else None


def cli_error(text: str) -> str | None:
    match = _CLI_ERROR.match(text[:_HEAD])
    return match[1] if match else None


def is_user_data(text: str) -> bool:
    """Its MIME headers look like YAML, and a part of it may look like a Kubernetes object."""
    return bool(_MIME.match(text[:_HEAD]))


def is_aws_output(text: str) -> bool:
    return bool(_AWS_OUTPUT.search(text[:_HEAD]))


def is_config(text: str) -> bool:
    return bool(_MANIFEST.search(text) or _OTHER_CONFIG.search(text))


def is_judged(text: str) -> bool:
    """Whether a rule would have looked at this config, had it parsed."""
    return bool(
        _OTHER_CONFIG.search(text) or (_MANIFEST.search(text) and _JUDGED_MANIFEST.search(text))
    )


def is_hcl(text: str) -> bool:
    return bool(_HCL.search(text))


def starts_like_yaml(text: str) -> bool:
    return bool(_YAML_START.match(text))


def is_template(text: str, error: InputError) -> bool:
    """Whether a template language, and no slip of the author's, is why the text does not parse."""
    if error.line is None or "limit" in error.cause or is_aws_output(text):
        return False
    nearby = text.split("\n")[max(0, error.line - 2) : error.line]
    return bool(_TEMPLATE.search(text) or _PLACEHOLDER.search("\n".join(nearby)))


def has_comments(text: str) -> bool:
    return bool(re.search(r"(?:^|[,{\[] )[ \t]*(?://|/\*)", text, re.MULTILINE))
