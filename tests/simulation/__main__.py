"""`make simulation`: runs seed after seed, two days each, until enough shortfalls have passed."""

import argparse
import gc
import logging
import os
import sys
import time
from collections import Counter, defaultdict
from itertools import count
from statistics import median

import django

from tests.support.isolation import isolate


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shortfalls", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=100, help="the first")
    parser.add_argument("--minutes", type=int, default=48 * 60, help="of each seed")
    options = parser.parse_args()
    isolate()
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    gc.set_threshold(50_000, 20, 20)
    logging.disable(logging.WARNING)
    from django.core.management import call_command
    from django.db import connection

    from tests.simulation.run import simulate

    connection.cursor().execute("PRAGMA synchronous = OFF")
    call_command("migrate", verbosity=0)
    counts, delays, wrong = Counter(), defaultdict(list), 0
    for seed in count(options.seed):
        result = simulate(seed, options.minutes)
        call_command("flush", interactive=False, verbosity=0)
        counts, wrong = counts + result.counts, wrong + len(result.faults)
        for launcher, spans in result.delays.items():
            delays[launcher] += (span.total_seconds() / 60 for span in spans)
        shortfalls, failed = result.counts["shortfalls"], len(result.faults)
        print(f"Seed {seed}: {shortfalls} shortfalls, {failed} failed checks", flush=True)
        if counts["shortfalls"] >= options.shortfalls:
            break
    for name, number in sorted(counts.items()):
        print(f"{number:>7,}  {name}")
    for launcher, minutes in delays.items():
        print(f"Minutes to the alert, for {launcher}: median {median(minutes):.1f}")
    print(f"{wrong} checks failed, in {time.process_time():.0f} s of CPU.")
    return bool(wrong)


sys.exit(main())
