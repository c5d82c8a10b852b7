"""The whole `diagnose` JSON of each case. `make pins` rewrites it after an intended change."""

import json
from contextlib import chdir
from datetime import datetime

from tests.support.cases import CASES, case_input, expected
from tests.support.commands import diagnose_json

PINNED = CASES.parent / "pinned"


def cases():
    return sorted(path.parent.name for path in CASES.glob("*/*/expected.json"))


def diagnosis_of(case):
    with chdir(case_input(case).parent):  # so that the output names no path of this machine
        return diagnose_json("input", at=datetime.fromisoformat(expected(case)["at"]))


if __name__ == "__main__":
    for old in PINNED.glob("*.json"):
        old.unlink()
    for name in cases():
        (PINNED / f"{name}.json").write_text(json.dumps(diagnosis_of(name), indent=1) + "\n")
