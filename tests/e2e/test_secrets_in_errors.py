"""A failure to sign in is reported without the credentials that caused it."""

import sys

import pytest

from tests.support.polls import BROKEN

SECRET = "hunter2hunter2"


def everywhere(site, replay):
    site.run("source", "add", "prod", "--region", "us-east-1")
    site.run("poll", expect=1)
    site.run("diagnose", "--region", "us-east-1", expect=2)
    stored = b"".join(path.read_bytes() for path in (site.folder / "data").glob("nodegap.sqlite3*"))
    assert replay.slack
    return f"{site.logs()} {replay.slack} {stored}"


@pytest.mark.parametrize("name", ["AWS_SESSION_TOKEN", "AWS_ACCESS_KEY_ID"])
def test_a_value_that_ends_in_a_carriage_return(site, replay, name):
    replay.show(BROKEN)
    site.settings[name] = f"{SECRET}\r"
    told = everywhere(site, replay)
    assert SECRET not in told
    assert "line break" in told


def test_what_a_credential_process_prints(site, replay, tmp_path, monkeypatch):
    program = tmp_path / "fails.py"
    program.write_text(f"import sys; sys.exit('password {SECRET} was refused')")
    (tmp_path / "config").write_text(
        f"[default]\ncredential_process = {sys.executable} {program}\n"
    )
    site.settings["AWS_CONFIG_FILE"] = str(tmp_path / "config")
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    told = everywhere(site, replay)
    assert SECRET not in told
    assert "credential_process" in told


@pytest.mark.parametrize("form", ["http://ray:{}@127.0.0.1:9", "http://127.0.0.1:9/?token={}"])
def test_a_token_in_the_url_of_a_ray_dashboard_that_is_down(site, replay, tmp_path, form):
    replay.show(BROKEN)
    flags = ("--region", "us-east-1", "--ray-url", form.format(SECRET))
    site.run("diagnose", *flags, "--format", "json", expect=1)
    site.start("source", "add", "prod", *flags).wait()
    site.start("capture", "saved", *flags).wait()
    saved = "".join(path.read_text() for path in (tmp_path / "saved").iterdir())
    assert SECRET not in f"{site.logs()} {saved}"
    assert site.count("source") == 0
