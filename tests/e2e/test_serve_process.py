"""`nodegap serve` as a real process."""

import re
import signal
import socket
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, build_opener

import urllib3

from tests.support.installation import told
from tests.support.polls import ACCOUNT, BROKEN
from tests.support.servers import wait_for


def serve(site, *options):
    server = site.start("serve", "--port", 0, *options)
    wait_for(lambda: server.poll() is not None or server.out.read_text().endswith("\n"), "its URL")
    (line,) = server.out.read_text().splitlines()
    return server, re.search(r"http://\S+", line)[0]


def test_first_run_signs_in_polls_alerts_and_stops(site, replay):
    replay.show(BROKEN)
    server, link = serve(site)
    wait_for(lambda: ACCOUNT in server.err.read_text(), "the offer of the default account")
    assert urllib3.request("GET", urljoin(link, "/"), redirect=False).status == 302

    replay.configure(hang_accounts=["999988887777"])
    role = ("--role-arn", "arn:aws:iam::999988887777:role/read")
    site.run("source", "add", "hangs", "--region", "us-east-1", *role)
    site.run("source", "add", "prod", "--region", "us-east-1")
    wait_for(lambda: told(replay), "the alert")
    assert "study/workers" in build_opener(HTTPCookieProcessor()).open(link).read().decode()
    assert urljoin(link, "/") in str(replay.slack)

    server.send_signal(signal.SIGTERM)
    assert server.wait() == 0
    assert "Traceback" not in server.err.read_text()
    assert site.count("scope", "lease_until IS NOT NULL") == 0


def test_the_demo_keeps_to_itself(site, replay):
    server, url = serve(site, "--demo")
    page = build_opener().open(url).read().decode()
    assert "study/workers" in page
    stylesheet = re.search(r'href="(/static/[^"]+\.css)', page)[1]
    assert build_opener().open(urljoin(url, stylesheet)).status == 200

    server.send_signal(signal.SIGINT)
    assert (server.wait(), server.err.read_text()) == (0, "")
    assert not (replay.calls or replay.slack or (site.folder / "data").exists())


def test_the_demo_refuses_other_hosts_before_it_listens(site):
    assert "only on loopback" in site.run("serve", "--demo", "--host", "", expect=2)


def test_a_port_in_use_is_named(site):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"port {port}" in site.run("serve", "--port", port, expect=2)


def test_a_bad_setting_is_named_without_its_password(site):
    site.settings["DATABASE_URL"] = "mysql://me:hunter2@127.0.0.1/nodegap"
    output = site.run("serve", "--port", 0, expect=2)
    assert "DATABASE_URL" in output
    assert "hunter2" not in output
