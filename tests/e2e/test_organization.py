"""One command for a whole Organization, through real processes."""

import json

from tests.support.organization import FOURTH, MANAGEMENT, SECOND, THIRD, serve
from tests.support.servers import wait_for

ADD = ("source", "add", "acme", "--organization", "--role-name", "nodegap-read", "--region", "all")


def test_one_command_beside_two_single_sources(site, replay, postgres, broker):
    def accounts_with_incidents():
        return sorted(a for (a,) in site.query("SELECT account_id FROM dashboard_incident"))

    site.use(postgres, broker)
    serve(replay, site.folder, MANAGEMENT, SECOND, THIRD, deny_roles=[THIRD])
    assert "every account of acme in every enabled region" in site.run(*ADD)
    (site.folder / "more.json").write_text(
        json.dumps([{"name": name, "regions": ["us-east-1"]} for name in ("one", "two")])
    )
    site.run("source", "add", "--file", "more.json")

    said = site.run("poll", expect=1)
    assert "acme/team-3333 in all regions: not read whole: denied, allow sts:AssumeRole" in said
    assert "nothing was stored" not in said
    assert accounts_with_incidents() == [MANAGEMENT, SECOND]
    listed = json.loads(site.run("source", "list", "--format", "json"))
    assert [row["account_id"] for row in listed if row["status"] != "ok"] == [THIRD]

    site.settings["NODEGAP_POLL_SECONDS"] = "2"
    site.query("UPDATE dashboard_scope SET next_poll_at = created_at")
    site.celery("beat"), site.celery("worker", "-c", 2, "--without-mingle", "--without-gossip")
    serve(replay, site.folder, MANAGEMENT, SECOND, THIRD, FOURTH)
    wait_for(lambda: f"account {FOURTH}" in json.dumps(replay.slack), "the new account's alert")
    assert accounts_with_incidents() == [MANAGEMENT, SECOND, FOURTH]
