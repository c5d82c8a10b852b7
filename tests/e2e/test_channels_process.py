"""Channels through real processes: restarts, a real mail server, and keys that change."""

import gzip
import json
import sqlite3
import time
import urllib.request
from contextlib import closing, suppress
from subprocess import run

from tests.support.pagerduty import ROUTING_KEY
from tests.support.polls import BROKEN, HEALTHY
from tests.support.programs import ROOT, free_port, require

OLD_KEY, NEW_KEY = "o" * 40, "n" * 40
ROWS_OF_0_1_0 = """
INSERT INTO dashboard_channel
  (id, name, kind, from_settings, address, secret, digest, error, sources, pools, tag) VALUES
  (91, 'ops', 'slack-webhook', false, '', 'URL', false, '', '', '', ''),
  (92, 'mixed', 'email', false, 'a@example.com, b@example.com', '', false, '', '', '', '');
INSERT INTO dashboard_delivery
  (id, channel_id, uid, kind, title, content, state, created_at, due_at, attempts, owed, error)
  VALUES (99, 92, 'abcdabcdabcdabcdabcdabcdabcdabcd', 'digest', '', '{}', 'failed',
  '2026-03-02 12:00:00', '2026-03-02 12:00:00', 1, '["b@example.com"]', 'refused');
"""


def test_one_trigger_and_one_resolve_through_429s_and_restarts(site, replay, pagerduty):
    site.settings |= {
        "NODEGAP_PAGERDUTY_ROUTING_KEY": ROUTING_KEY,
        "NODEGAP_PAGERDUTY_API_URL": f"{pagerduty.url}/v2/enqueue",
    }
    site.run("source", "add", "prod", "--region", "us-east-1")
    for case, stories in ((BROKEN, [["trigger"]]), (HEALTHY, [["trigger", "resolve"]])):
        replay.show(case)
        pagerduty.script = [429]
        site.run("poll")
        assert not pagerduty.script
        site.run("poll")  # another process finds the message in the outbox
        assert pagerduty.stories() == stories
    assert "s3cr3t" not in site.logs()


def test_mail_goes_through_mailpit_with_starttls_and_a_login(site, replay, tmp_path):
    mailpit = require("mailpit", "micromamba install -c conda-forge mailpit")
    certificate, key, smtp, http = (
        tmp_path / "cert.pem",
        tmp_path / "key.pem",
        free_port(),
        free_port(),
    )
    request = "req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    openssl = require("openssl", "apt-get install openssl")
    run(
        [openssl, *request.split(), "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    site.settings |= {"MP_SMTP_AUTH": "me:p@ss/word", "MP_DISABLE_VERSION_CHECK": "true"}
    site.spawn(
        [
            *(mailpit, "--smtp", f"127.0.0.1:{smtp}", "--listen", f"127.0.0.1:{http}"),
            *("--smtp-tls-cert", certificate, "--smtp-tls-key", key, "--smtp-require-starttls"),
            *("--database", tmp_path / "mail.db", "--smtp-disable-rdns"),
        ]
    )

    def inbox():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        while True:
            with suppress(OSError), opener.open(f"http://127.0.0.1:{http}/api/v1/messages") as page:
                return json.load(page)["messages"]
            time.sleep(0.1)

    assert inbox() == []
    site.settings |= {
        "EMAIL_URL": f"smtp+tls://me:p%40ss%2Fword@127.0.0.1:{smtp}",
        "NODEGAP_ALERT_EMAILS": "oncall@example.com",
    }
    replay.show(BROKEN)
    site.run("source", "add", "prod", "--region", "us-east-1")
    assert "its certificate is not trusted" in site.run("poll")
    site.settings["SSL_CERT_FILE"] = str(certificate)
    site.run("poll")
    (mail,) = inbox()
    assert mail["Subject"].startswith("study/workers: 11 of 16")
    assert (mail["Username"], mail["To"][0]["Address"]) == ("me", "oncall@example.com")


def test_a_secret_from_0_1_0_is_encrypted_and_survives_restores_and_a_new_key(
    site, replay, slack, postgres, tmp_path
):
    (tmp_path / "data").mkdir()
    old, live = tmp_path / "old", tmp_path / "data/nodegap.sqlite3"
    old.write_bytes(
        gzip.decompress((ROOT / "tests/released/0.1.0/database.sqlite3.gz").read_bytes())
    )
    with closing(sqlite3.connect(old)) as file, file:
        file.executescript(ROWS_OF_0_1_0.replace("URL", slack.hook("ops")))
    live.write_bytes(old.read_bytes())
    site.settings["NODEGAP_SECRET_KEY"] = OLD_KEY
    assert "you need NODEGAP_SECRET_KEY" in site.run("backup", "new")
    assert not any(
        b"s3cr3t" in path.read_bytes() for path in [tmp_path / "new", *live.parent.iterdir()]
    )

    site.use(postgres)
    site.settings["NODEGAP_SECRET_KEY"] = NEW_KEY
    site.run("manage", "migrate", "dashboard", "0001")
    site.query(ROWS_OF_0_1_0.replace("URL", slack.hook("ops")))
    site.run("manage", "migrate")
    assert site.count("channel", "encrypted_secret LIKE 'gAAAA%'") == 1  # how Fernet's tokens start
    assert "cannot send" not in site.run("restore", "old")
    assert site.count("channel", "encrypted_secret LIKE '%s3cr3t%'") == 0
    assert site.query("SELECT reached FROM dashboard_delivery WHERE id = 99") == [
        (["a@example.com"],)
    ]
    said = site.run("restore", "new", "--force")
    assert "encrypted with another key: ops" in said and "NODEGAP_OLD_SECRET_KEY" in said

    site.settings["NODEGAP_OLD_SECRET_KEY"] = OLD_KEY
    site.run("rekey")
    del site.settings["NODEGAP_OLD_SECRET_KEY"]
    send = (
        "from dashboard.services.alerts import actions; "
        "actions.send_test(Channel.objects.get(name='ops'), 'ana')"
    )
    site.run("manage", "shell", "--command", send)
    assert slack.titles("ops") == ["Test of the channel ops"]
