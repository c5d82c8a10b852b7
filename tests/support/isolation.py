"""Keeps the tests, and the processes that they start, away from real accounts and other hosts."""

import ipaddress
import os
import sys
from urllib.parse import urlsplit

CLOSED_ENDPOINT = "http://127.0.0.1:9"


def is_loopback(host):
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def foreign_endpoints(environ):
    return sorted(
        name
        for name, url in environ.items()
        if name.startswith("AWS_ENDPOINT_URL") and not is_loopback(urlsplit(url).hostname)
    )


def refuse_other_hosts(event, args):
    """An audit hook. Looking a name up is refused too, so nothing leaves the machine."""
    if event == "socket.connect" and isinstance(args[1], tuple):
        host = args[1][0]
    elif event == "socket.getaddrinfo" and args[0]:
        host = args[0].decode() if isinstance(args[0], bytes) else args[0]
    else:
        return
    if not is_loopback(host):
        raise ConnectionRefusedError(f"tests may reach only loopback, not {host}")


def isolate():
    if foreign := foreign_endpoints(os.environ):
        raise SystemExit(f"{', '.join(foreign)} must point to loopback for the tests to run")
    for name in list(os.environ):
        if name.startswith("AWS_") or name.lower() in ("http_proxy", "https_proxy", "all_proxy"):
            del os.environ[name]
    os.environ.update(
        AWS_EC2_METADATA_DISABLED="true",
        AWS_ACCESS_KEY_ID="testing",
        AWS_SECRET_ACCESS_KEY="testing",
        AWS_ENDPOINT_URL=CLOSED_ENDPOINT,
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        KUBECONFIG=os.devnull,
    )
    sys.addaudithook(refuse_other_hosts)
