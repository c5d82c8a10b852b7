"""`nodegap serve`: migrates, polls, delivers alerts and serves the dashboard in one process."""

from __future__ import annotations

import os
import socket
import sys
from contextlib import ExitStack
from tempfile import TemporaryDirectory
from threading import Thread

import click

from dashboard.channels.http import is_loopback
from dashboard.cli.inputs import Unusable
from dashboard.cli.startup import exit_on_signals, setup_django

LOOPBACK_HOSTS = "localhost,127.0.0.1,[::1]"
EVERY_ADDRESS = {"0.0.0.0": "127.0.0.1", "::": "::1"}


@click.command("serve")
@click.option("--demo", is_flag=True, help="Show made-up accounts. Needs no AWS and no sign-in.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
def command(demo: bool, host: str, port: int) -> None:
    """Poll, alert and serve the dashboard, until Ctrl-C."""
    if demo and not is_loopback(host):
        raise Unusable("The demo has no sign-in, so it listens only on loopback. Leave --host out.")
    exit_on_signals(failing=False)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        reachable = EVERY_ADDRESS.get(host, host)
        name = f"[{reachable}]" if ":" in reachable else reachable
        url = f"http://{name}:{listener.getsockname()[1]}"
        os.environ["NODEGAP_DEMO"] = str(demo)
        if demo:
            folder = TemporaryDirectory(prefix="nodegap-demo-", ignore_cleanup_errors=True)
            os.environ["NODEGAP_DATA_DIR"] = stack.enter_context(folder)
        _default("NODEGAP_BASE_URL", url)
        _default("NODEGAP_ALLOWED_HOSTS", f"{LOOPBACK_HOSTS},{name}")
        if demo and sys.stderr.isatty():
            click.echo("Building the demo…", err=True)
        setup_django()
        _serve(listener, url, demo=demo, local=is_loopback(reachable))


def _serve(listener: socket.socket, url: str, *, demo: bool, local: bool) -> None:
    from django.db import connection
    from waitress.server import create_server

    from dashboard import application
    from dashboard.services.access import local_login
    from dashboard.services.polling import scheduler

    background = scheduler.Background()
    server = create_server(
        application.load(),
        sockets=[listener],
        threads=8,
        ident="nodegap",
        clear_untrusted_proxy_headers=False,  # Django's settings decide whether to trust them
    )
    try:
        if demo:
            from dashboard.demo import advance, build

            build()
            background.repeat(advance, scheduler.tick_seconds())
            click.echo(f"The nodegap demo is at {url}/")
        else:
            background.start_polling()
            click.echo(f"nodegap is at {local_login.link(url) if local else url + '/'}")
            Thread(target=_greet_first_run, daemon=True).start()
        server.run()
    finally:
        background.stop()
        connection.close()  # so that SQLite folds its log into the file


def _greet_first_run() -> None:
    from shlex import join

    from django.db import connection

    from dashboard.models import Source
    from dashboard.services import sources

    has_sources = Source.objects.exists()
    connection.close()
    if has_sources:
        return
    if offer := sources.detect_default():
        profile = ["--profile", offer.profile] if offer.profile else []
        add = join(
            ["nodegap", "source", "add", offer.account_id, "--region", offer.region, *profile]
        )
        advice = f"Your credentials point to {offer.account_id}. Add it on that page, or run: {add}"
    else:
        advice = (
            "No working AWS credentials were found. Sign in to AWS and run "
            "`nodegap source add NAME --region REGION`, or try `nodegap serve --demo`."
        )
    click.echo(f"No account is watched yet. {advice}", err=True)


def _default(name: str, value: str) -> None:
    os.environ[name] = os.environ.get(name) or value


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise Unusable(
            f"Cannot listen on {host!r}, port {port}: {cause}. Try --port or --host."
        ) from error
