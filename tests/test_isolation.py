import os

import pytest

from tests.support.isolation import foreign_endpoints, refuse_other_hosts


def test_the_suite_runs_with_dummy_keys_and_a_loopback_endpoint():
    assert os.environ["AWS_EC2_METADATA_DISABLED"] == "true"
    assert os.environ["AWS_ACCESS_KEY_ID"] == "testing"
    assert "AWS_ENDPOINT_URL" in os.environ
    assert foreign_endpoints(os.environ) == []


def test_any_other_endpoint_is_refused():
    environ = {"AWS_ENDPOINT_URL": "http://[::1]:1", "AWS_ENDPOINT_URL_EC2": "https://aws.invalid"}
    assert foreign_endpoints(environ) == ["AWS_ENDPOINT_URL_EC2"]


def test_the_hook_refuses_other_hosts():
    """The hook is called directly, so nothing is looked up or dialled."""
    refuse_other_hosts("socket.connect", (None, ("127.0.0.1", 80)))
    with pytest.raises(ConnectionRefusedError):
        refuse_other_hosts("socket.getaddrinfo", ("aws.invalid", 443))
