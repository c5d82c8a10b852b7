"""Reads, diagnoses and stores a FOLDER, as a first poll does once AWS has answered.

Prints, as JSON, the seconds of CPU without the start-up, and how many findings it came to.
"""

from __future__ import annotations

import json
import sys
import time
from datetime import datetime

from benchmarks.rig import AS_OF
from dashboard.cli.startup import setup_django


def main(folder: str) -> None:
    setup_django()
    from capacity.readers.assemble import assemble
    from capacity.readers.load import load_paths
    from dashboard.services import sources
    from dashboard.services.polling import storing

    scope = sources.add("fleet", ["us-east-1"]).scopes.get()
    started = time.process_time()
    (snapshot,) = assemble(load_paths([folder]).documents, datetime.fromisoformat(AS_OF))
    diagnosis = storing.examine(scope, snapshot)
    storing.store_diagnosis(scope, diagnosis)
    measured = {
        "cpu": time.process_time() - started,
        "findings": len(diagnosis.findings),
        "checked": sum(bool(f.fix.check and f.fix.check.passed) for f in diagnosis.findings),
    }
    print(json.dumps(measured))


if __name__ == "__main__":
    main(sys.argv[1])
