"""The application that gunicorn runs. Unlike `nodegap serve`, it takes no default on trust."""

import os

from dashboard.application import load
from dashboard.settings import environment

if len(environment.text("NODEGAP_SECRET_KEY")) < 32:
    environment.refuse(
        "NODEGAP_SECRET_KEY", "must have at least 32 characters, as from `openssl rand -hex 32`"
    )
if not environment.words("NODEGAP_ALLOWED_HOSTS"):
    environment.refuse("NODEGAP_ALLOWED_HOSTS", "must name the dashboard's host")
if environment.flag("NODEGAP_DEMO"):
    environment.refuse("NODEGAP_DEMO", "turns sign-in off, so only `nodegap serve --demo` sets it")

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
application = load()
