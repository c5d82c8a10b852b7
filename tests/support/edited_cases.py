"""A copy of a case, to be edited into another story."""

import json
import shutil
from datetime import timedelta

from capacity.readers.assemble import assemble
from capacity.readers.load import load_paths
from capacity.rules import diagnose
from tests.support.cases import AT, case_input


def ago(minutes, form="%Y-%m-%dT%H:%M:%S"):
    return (AT - timedelta(minutes=minutes)).strftime(form)


class EditedCase:
    def __init__(self, name, folder):
        self.folder = shutil.copytree(case_input(name), folder / "input")

    def write(self, name, content):
        text = content if isinstance(content, str) else json.dumps(content)
        (self.folder / name).write_text(text)

    def replace(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def remove(self, *names):
        for name in names:
            (self.folder / name).unlink()

    def keep_only(self, *names):
        self.remove(*(path.name for path in self.folder.iterdir() if path.name not in names))

    @property
    def instances(self):
        listed = json.loads((self.folder / "instances.json").read_text())["Reservations"]
        return [instance for launch in listed for instance in launch["Instances"]]

    @instances.setter
    def instances(self, instances):
        self.write("instances.json", {"Reservations": [{"Instances": instances}]})

    def diagnose(self):
        (snapshot,) = assemble(load_paths([self.folder]).documents, AT)
        diagnosis = diagnose(snapshot)
        assert not [entry for entry in diagnosis.not_checked if entry.crashed]
        return diagnosis

    def verdicts(self):
        findings = self.diagnose().findings
        return [f"{f.severity} {f.rule} {f.subject}" for f in findings if f.severity != "info"]

    def pool(self, name):
        return next(p for p in self.diagnose().snapshot.pools if p.live and p.name == name)

    def counts(self, name):
        pool = self.pool(name)
        return pool.requested, pool.obtained


def shut_down(instance, number, launched, ended, code="Client.InstanceInitiatedShutdown"):
    """A copy of an instance that ran between these minutes ago."""
    when = f" ({ago(ended, '%Y-%m-%d %H:%M:%S')} GMT)" if ended is not None else ""
    return instance | {
        "InstanceId": f"i-{number:017x}",
        "LaunchTime": ago(launched),
        "State": {"Name": "terminated"},
        "StateTransitionReason": f"User initiated{when}",
        "StateReason": {"Code": code, "Message": f"{code}: shutdown"},
    }
