"""The bytes of one file to documents, or to the reason why there are none."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from capacity.core.documents import Document, InputError, Location
from capacity.core.findings import NotChecked
from capacity.readers import aws
from capacity.readers.load import sniff
from capacity.readers.load.json_text import CUT_SHORT, parse_json, starts_like_json
from capacity.readers.load.karpenter_log import is_karpenter_log, parse_log
from capacity.readers.load.reshape import reshape
from capacity.readers.load.yaml_text import parse_yaml
from capacity.readers.parallelcluster.reports import without_secrets
from capacity.storable import storable

DATA = (".json", ".yaml", ".yml")
_TERRAFORM = (".tf", ".tfvars", ".tofu")
_DAMAGED_DUMP = "the file is cut short, or has other text around the AWS CLI's output"
_EMPTY = "the file is empty. The command that wrote it may have failed"


@dataclass
class Loaded:
    documents: list[Document] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unresolved: list[NotChecked] = field(default_factory=list)  # templates; they have notes too

    def add(self, other: Loaded) -> None:
        self.documents += other.documents
        self.notes += other.notes
        self.unresolved += other.unresolved


class Doubtful(InputError):
    """Unreadable, with nothing to show that it was meant for us."""


class Unjudged(InputError):
    """A broken manifest of a kind that no rule looks at, such as a Service."""


def has_suffix(name: str, suffixes: tuple[str, ...]) -> bool:
    return name.lower().removesuffix(".gz").endswith(suffixes)


def load_content(name: str, data: bytes) -> Loaded:
    if sniff.head(data) is None:
        return skipped(name, "the file is not text")
    try:
        text = sniff.unfenced(sniff.decode(data))
    except UnicodeDecodeError as error:
        raise _wrong_encoding(name, data, error) from error
    if has_suffix(name, _TERRAFORM):
        return _unparsed(name, text, hcl=True)
    if not text or text.isspace():
        raise Doubtful(name, _EMPTY)
    if form := sniff.human_output(text):
        cause = (
            f"the file was saved with --output {form}, which nodegap cannot read. Save it again "
            "with --output json"
        )
        raise InputError(name, cause)
    if sniff.is_user_data(text):
        return skipped(name, "the file is EC2 user data")
    if is_karpenter_log(text):
        return Loaded(parse_log(name, text))
    if failure := sniff.cli_error(text):
        return skipped(name, f"the file holds only an error from the AWS CLI: {failure}")
    try:
        loaded = _parse(name, text)
    except InputError as error:
        loaded = _after_failure(name, text, error)
    loaded.documents = [kept for found in loaded.documents for kept in without_secrets(found)]
    if "\\" in text or "\0" in text:  # only an escape can spell half a surrogate pair
        loaded.documents = [replace(d, data=storable(d.data)) for d in loaded.documents]
    return loaded


def _wrong_encoding(name: str, data: bytes, error: UnicodeDecodeError) -> InputError:
    line = error.object[: error.start].count(b"\n") + 1
    cause = (
        "the file is cut short, or is not UTF-8 or UTF-16: the byte "
        f"0x{error.object[error.start]:02x} is not a valid character. Save the file as UTF-8"
    )
    head = sniff.head(data, len(data)) or ""
    ours = has_suffix(name, _TERRAFORM) or sniff.is_aws_output(head) or sniff.is_judged(head)
    return (InputError if ours else Unjudged if sniff.is_config(head) else Doubtful)(
        name, cause, line
    )


def _parse(name: str, text: str) -> Loaded:
    if starts_like_json(text):
        return Loaded(reshape(parse_json(name, text)))
    named_as_data = has_suffix(name, DATA)
    if not (named_as_data or sniff.starts_like_yaml(text) or sniff.is_aws_output(text)):
        return _unparsed(name, text)
    documents = reshape(parse_yaml(name, text))
    if any(map(aws.recognises, documents)):
        if text.endswith("\n"):
            return Loaded(documents)
        # Cut YAML often still parses. The AWS CLI always ends with a line break.
        cause = (
            "the file looks cut short, since its last line has no line break. Save it again, or "
            "add the line break"
        )
        raise InputError(name, cause, text.count("\n") + 1)
    if sniff.is_aws_output(text) and not sniff.is_config(text) and not text.endswith("\n"):
        raise InputError(name, _DAMAGED_DUMP)
    if any(isinstance(document.data, dict | list) for document in documents):
        return Loaded(documents)
    return _unparsed(name, text)


def _after_failure(name: str, text: str, error: InputError) -> Loaded:
    if sniff.is_aws_output(text) and not sniff.is_config(text):
        if starts_like_json(text) or sniff.starts_like_yaml(text):
            raise error
        raise InputError(name, _DAMAGED_DUMP) from error
    if sniff.is_template(text, error):
        reason = (
            "the file is a template. Render it first, as with `helm template . | nodegap "
            "diagnose -`"
        )
        return not_checked(name, reason, error.line)
    if starts_like_json(text) and sniff.has_comments(text):
        return skipped(name, "the file is JSON with comments")
    named_as_data = has_suffix(name, DATA)
    if sniff.is_config(text) and (named_as_data or not sniff.is_hcl(text)):
        raise error if sniff.is_judged(text) else Unjudged(name, error.cause, error.line)
    if named_as_data or error.cause == CUT_SHORT or "limit" in error.cause:
        raise Doubtful(name, error.cause, error.line)
    return _unparsed(name, text)


def _unparsed(name: str, text: str, hcl: bool = False) -> Loaded:
    lines = text.split("\n")
    return Loaded([Document(name, text, "hcl" if hcl or sniff.is_hcl(text) else "text", {}, lines)])


def skipped(name: str, reason: str) -> Loaded:
    return Loaded(notes=[f"{name}: skipped: {reason}"])


def not_checked(name: str, reason: str, line: int | None) -> Loaded:
    entry = NotChecked("input", reason, name, location=Location(name, line))
    return Loaded(notes=[f"{name}: not checked: {reason}"], unresolved=[entry])
