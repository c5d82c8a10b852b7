"""An account on the replay server that a test changes between real polls."""

import json
import shutil
from datetime import timedelta
from itertools import count

import pytest
from django.utils import timezone

from dashboard.models import Scope
from dashboard.services import alerts, sources
from dashboard.services.polling import poller
from tests.support.cases import case_input

SHORT, FIXED = "placement-group-11-of-16", "placement-group-removed"


class World:
    def __init__(self, replay, folder, monkeypatch):
        self.replay, self.folder, self.monkeypatch = replay, folder, monkeypatch
        self.numbers = count()
        self.source = sources.add("research", ["us-east-1"])

    def poll(self, times=1):
        for _ in range(times):
            for scope in Scope.objects.all():
                assert poller.poll(scope.pk, even_if_not_due=True)
            self.tick()

    def tick(self):
        alerts.tick(timezone.now())
        alerts.deliver_due()

    def wait(self, **span):
        now = timezone.now
        self.monkeypatch.setattr(timezone, "now", lambda: now() + timedelta(**span))

    def show_dry_zone(self, desired, tags=None, **settings):
        """A group for each name in `desired`. Each has one instance, and can launch no other."""
        folder = self.folder / str(next(self.numbers))
        shutil.copytree(case_input("zone-out-of-capacity"), folder)
        (group,) = json.loads((folder / "groups.json").read_text())["AutoScalingGroups"]
        failures = json.loads((folder / "activities.json").read_text())["Activities"][:3]
        groups, activities = [], []
        for name, size in desired.items():
            own = {"AutoScalingGroupName": name}
            labels = [{"Key": k, "Value": v} for k, v in (tags or {}).get(name, {}).items()]
            groups.append(
                group | settings | own | {"DesiredCapacity": size, "MaxSize": 99, "Tags": labels}
            )
            activities += [
                failure | own | {"ActivityId": f"{len(groups)}-{failure['ActivityId']}"}
                for failure in failures
            ]
        (folder / "groups.json").write_text(json.dumps({"AutoScalingGroups": groups}))
        (folder / "activities.json").write_text(json.dumps({"Activities": activities}))
        self.replay.configure(folders=[folder])


@pytest.fixture
def world(transactional_db, replay, tmp_path, monkeypatch):
    return World(replay, tmp_path, monkeypatch)


@pytest.fixture
def no_waiting(settings):
    settings.PENDING_SECONDS = settings.RECOVERY_SECONDS = 0
    settings.DIGEST_HOUR = None
    settings.BASE_URL = "https://nodegap.example.com"
