"""What an error from AWS, botocore or the network means for a poll."""

from __future__ import annotations

import re
from socket import EAI_NONAME, gaierror
from typing import Any

from botocore import exceptions
from botocore.parsers import ResponseParserError

from capacity.aws_calls.row import Call
from capacity.core.coverage import Status

THROTTLED_ATTEMPTS = 7
TRANSIENT_ATTEMPTS = 3
TIMED_OUT_ATTEMPTS = 2
LONGEST_DETAIL = 300

# A URL's login, and the signed request that AWS quotes when a signature does not match.
_SECRET_PARTS = re.compile(r"(?<=//)[^/@\s]+@|\s*The Canonical String.*", re.DOTALL)
_EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired", "TokenRefreshRequired"}
_DENIED = {"AccessDenied", "AccessDeniedException", "UnauthorizedOperation", "OptInRequired"}
_REJECTED = {
    "AuthFailure",
    "InvalidClientTokenId",
    "InvalidSignatureException",
    "SignatureDoesNotMatch",
    "UnrecognizedClientException",
}
_THROTTLED = {
    "RequestLimitExceeded",
    "RequestThrottled",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
}
_LOGIN_ERRORS = (
    exceptions.SSOError,
    exceptions.TokenRetrievalError,
    exceptions.LoginError,
)
_CREDENTIAL_ERRORS = (
    exceptions.ConfigParseError,
    exceptions.InvalidConfigError,
    exceptions.PartialCredentialsError,
    exceptions.ProfileNotFound,
)


class CallError(Exception):
    def __init__(
        self,
        status: Status,
        action: str,
        detail: str,
        *,
        attempts: int = 1,
        missing: bool = False,
        locked_out: bool = False,
    ) -> None:
        detail = _SECRET_PARTS.sub("", detail)
        super().__init__(f"{action}: {detail}" if action else detail)
        self.status, self.action, self.detail = status, action, detail[:LONGEST_DETAIL]
        self.attempts = attempts  # how many tries are worth making
        self.missing = missing  # the thing asked about does not exist
        self.locked_out = locked_out  # no other call can succeed either

    def locking_out(self) -> CallError:
        return CallError(self.status, self.action, self.detail, locked_out=True)


class UnreadableResponse(Exception):
    """A success status on something other than AWS's response, such as a proxy's page."""


def interpret(error: Exception, call: Call) -> CallError:
    action = call.action
    if isinstance(error, exceptions.ClientError):
        return _refusal(error, call)
    # botocore raises a plain RuntimeError when a renewal hands back expired credentials.
    if isinstance(error, _LOGIN_ERRORS) or "credentials are still expired" in str(error):
        return CallError(Status.EXPIRED, action, str(error), locked_out=True)
    if isinstance(error, exceptions.NoCredentialsError):
        advice = "No AWS credentials were found. Run `aws configure` or `aws sso login`."
        return CallError(Status.FAILED, action, advice, locked_out=True)
    if isinstance(error, exceptions.CredentialRetrievalError):
        return CallError(Status.FAILED, action, _provider_failed(error), locked_out=True)
    if "Invalid header value" in str(error):  # the rest of this text is the value
        detail = "An AWS access key id or session token holds a line break. Remove it."
        return CallError(Status.FAILED, action, detail, locked_out=True)
    if isinstance(error, _CREDENTIAL_ERRORS):
        return CallError(Status.FAILED, action, str(error), locked_out=True)
    if isinstance(error, exceptions.ReadTimeoutError | exceptions.ConnectTimeoutError):
        return CallError(Status.FAILED, action, str(error), attempts=TIMED_OUT_ATTEMPTS)
    if isinstance(error, ResponseParserError | UnreadableResponse):
        detail = "The answer was not in AWS's format."
        return CallError(Status.FAILED, action, detail, attempts=TRANSIENT_ATTEMPTS)
    if call.while_empty and _is_unknown_host(error):
        detail = f"This region has no {call.service.name} endpoint. {error}"
        return CallError(Status.ABSENT, action, detail)
    if isinstance(error, exceptions.ConnectionError | exceptions.HTTPClientError):
        return CallError(Status.FAILED, action, str(error), attempts=TRANSIENT_ATTEMPTS)
    return CallError(Status.FAILED, action, f"The call failed with {type(error).__name__}.")


def _provider_failed(error: Any) -> str:
    """Without the provider's own words, which may hold a password or a token."""
    provider = error.kwargs.get("provider")
    if provider == "custom-process":
        return "The profile's credential_process failed. Run it by hand to see why."
    return f"The credential provider {provider} failed. `aws sts get-caller-identity` shows why."


def _is_unknown_host(error: BaseException | None) -> bool:
    while error and not isinstance(error, gaierror):
        error = error.__cause__ or error.__context__
    return isinstance(error, gaierror) and error.errno == EAI_NONAME


def _refusal(error: exceptions.ClientError, call: Call) -> CallError:
    about = error.response.get("Error", {})
    code = str(about.get("Code") or "")
    http_status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode") or 0
    detail = f"{code or http_status}: {about.get('Message') or 'no message'}"
    signing_in = error.operation_name != call.operation
    action = f"sts:{error.operation_name}" if signing_in else call.action
    # STS and the JSON services name expiry in the code; EC2 may do so only in the message.
    if code in _EXPIRED or (code in _REJECTED and "token" in detail and "expired" in detail):
        return CallError(Status.EXPIRED, action, detail, locked_out=True)
    if code in _THROTTLED or http_status == 429:
        return CallError(Status.THROTTLED, action, detail, attempts=THROTTLED_ATTEMPTS)
    if code in _REJECTED:
        return CallError(Status.FAILED, action, detail, locked_out=True)
    if code in _DENIED or http_status == 403:
        return CallError(Status.DENIED, action, detail, locked_out=signing_in)
    if http_status >= 500:
        return CallError(Status.FAILED, action, detail, attempts=TRANSIENT_ATTEMPTS)
    missing = "NotFound" in code and not signing_in
    return CallError(Status.FAILED, action, detail, missing=missing, locked_out=signing_in)
