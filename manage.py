#!/usr/bin/env python3
"""Django's administrative commands. An installed nodegap has them as `nodegap manage`."""

import sys

from dashboard.cli.startup import run_django_command

if __name__ == "__main__":
    run_django_command(sys.argv[1:])
