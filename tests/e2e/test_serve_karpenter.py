"""`nodegap serve` follows a Karpenter pool that only CloudTrail shows."""

import copy
import json
import re
from urllib.parse import urljoin
from urllib.request import HTTPCookieProcessor, build_opener

from tests.support.cases import AT
from tests.support.polls import Account
from tests.support.servers import wait_for


def nodes_come(account):
    """The next fleet gets its five instances, in the last free slots."""
    ids = [f"i-0000000000000000{n}" for n in range(5)]
    with account.editing("cloudtrail") as events:
        event = json.loads(events[0]["CloudTrailEvent"])
        launched = {"item": {"instanceIds": {"item": ids}, "instanceType": "p4d.24xlarge"}}
        event["responseElements"] = {"CreateFleetResponse": {"fleetInstanceSet": launched}}
        event |= {"eventID": "filled", "eventTime": f"{AT:%FT%TZ}"}
        envelope = {"EventId": "filled", "EventTime": event["eventTime"]}
        events.insert(0, events[0] | envelope | {"CloudTrailEvent": json.dumps(event)})
    with account.editing("instances") as requests:
        like = copy.deepcopy(requests[0]["Instances"][0]) | {"LaunchTime": AT.isoformat()}
        requests[0]["Instances"] += [like | {"InstanceId": instance_id} for instance_id in ids]
    with account.editing("reservations") as (reservation,):
        reservation["AvailableInstanceCount"] = 0


def test_one_incident_from_its_opening_to_the_pool_at_zero(site, replay, tmp_path):
    account = Account(replay, tmp_path / "account", "karpenter-placement-group")
    site.settings["NODEGAP_POLL_SECONDS"] = "1"
    site.run("source", "add", "prod", "--region", "us-east-1")
    server = site.start("serve", "--port", 0)
    wait_for(lambda: replay.slack, "the alert")
    (opening,) = replay.slack
    assert opening["text"].startswith("train/gpu: 11 of 16")
    assert all(part in str(opening) for part in ("efa-tight", "$110"))

    link = re.search(r"http://\S+", server.out.read_text())[0]
    browser = build_opener(HTTPCookieProcessor())
    browser.open(link)
    page = browser.open(urljoin(link, "/incidents/1/")).read().decode()
    assert all(part in page for part in ("$109.79", "Failed launch", "karpenter-launcher"))

    nodes_come(account)
    wait_for(lambda: replay.slack[1:], "the recovery")
    assert replay.slack[1]["text"].startswith("Recovered: train/gpu")

    account.write("instances", {"Reservations": []})
    wait_for(lambda: site.count("pool", "obtained = 0 AND requested = 0"), "the pool at zero")
    assert (site.states(), len(replay.slack)) == (["resolved"], 2)
    assert site.count("pool", "gone_at IS NOT NULL") == 0
