"""The token of a Ray dashboard, found where Ray's own client looks. No message repeats it."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

DEFAULT_FILE = "~/.ray/auth_token"
LONGEST = 16_384  # a Kubernetes token, which KubeRay accepts too, has about a thousand characters


class TokenError(Exception):
    pass


def split_url(url: str) -> tuple[str, str]:
    """The URL without credentials and query, and the token that it held. Raises ValueError."""
    parts = urlsplit(url)
    plain = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="")
    in_query = parse_qs(parts.query).get("token", [""])[0]
    return plain.geturl().rstrip("/"), unquote(parts.password or parts.username or "") or in_query


def find_token(file: str | None, in_url: str) -> str:
    """Empty if there is none."""
    if file:
        token = _read(file, "the Ray token file")
    elif given := in_url or os.environ.get("RAY_AUTH_TOKEN", "").strip():
        token = given
    elif path := os.environ.get("RAY_AUTH_TOKEN_PATH"):
        token = _read(path, "the file that RAY_AUTH_TOKEN_PATH names")
    elif (default := Path(DEFAULT_FILE).expanduser()).is_file():
        token = _read(str(default), DEFAULT_FILE)
    else:
        return ""
    if not re.fullmatch(rf"[!-~]{{1,{LONGEST}}}", token):
        raise TokenError("the Ray token must be one word of ASCII characters")
    return token


def _read(path: str, name: str) -> str:
    # The path is not repeated, since a token may have been given in its place.
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(LONGEST + 1).strip()
    except OSError as error:
        raise TokenError(f"{name} cannot be read: {error.strerror}") from None
