"""Store a database and a capture made by this version: `python -m tests.released.make NAME`.

A folder that has been released is never changed or removed.
"""

import gzip
import json
import os
import sys
import tempfile
import threading
from pathlib import Path

import django

from capacity.rules import RULES
from tests.released.python_names import model_classes
from tests.support.cases import AT, case_input
from tests.support.installation import Installation
from tests.support.isolation import isolate
from tests.support.replay import Replay

STORY = (
    "karpenter-placement-group",
    "block-not-started",
    *["vcpu-quota"] * 2,
    *["placement-group-11-of-16"] * 2,
)
# Channel secrets in a stored database are encrypted with this.
KEY = {"NODEGAP_SECRET_KEY": "the key of the released databases, which only tests use"}
BY_HAND = """
from tests.support.routes import add_what_polls_do_not
from dashboard.services import incidents
add_what_polls_do_not()
incident = Incident.objects.get(state="open", subject="study/workers")
incidents.acknowledge(incident, "operator")
incidents.add_note(incident, "operator", "Recreating the node group.")
User.objects.create_superuser("operator")
"""


def lasting(site):
    """What a user would miss if a later version lost or changed it."""
    incidents = site.incidents()
    ended = [str(incident["id"]) for incident in incidents if incident["state"] == "resolved"]
    reports = [json.loads(site.run("report", number, "--format", "json")) for number in ended]
    kept = [{key: report[key] for key in ("impact", "timeline")} for report in reports]
    return {"incidents": incidents, "reports": kept}


def main(folder):
    isolate()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from tests.released.schemas import schemas  # it imports the models

    replay = Replay(as_of=AT.isoformat())
    threading.Thread(target=replay.serve_forever, daemon=True).start()
    os.environ["AWS_ENDPOINT_URL"] = replay.url
    folder.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        slack = {"NODEGAP_SLACK_WEBHOOK_URL": f"{replay.url}/slack/hook"}
        site = Installation(Path(scratch), **KEY, **slack)
        site.run("source", "add", "lab", "--region", "us-east-1")
        for case in STORY:
            replay.configure(folders=[case_input(case)])
            site.run("poll")
        site.run("manage", "shell", "--command", BY_HAND)
        site.run("backup", "backup.sqlite3")
        site.run("capture", folder / "capture", "--region", "us-east-1")
        database = gzip.compress(Path(scratch, "backup.sqlite3").read_bytes(), mtime=0)
        (folder / "database.sqlite3.gz").write_bytes(database)
        (folder / "stored.json").write_text(json.dumps(lasting(site), indent=1) + "\n")
    names = {"classes": model_classes(), "rules": [rule.id for rule in RULES]}
    (folder / "python.json").write_text(json.dumps(names, indent=1) + "\n")
    (folder / "schemas.json").write_text(json.dumps(schemas(), indent=1) + "\n")


if __name__ == "__main__":
    main(Path(__file__).resolve().parent / sys.argv[1])
