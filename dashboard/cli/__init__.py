"""The `nodegap` command. A subcommand's module is imported only when it runs."""

from __future__ import annotations

from importlib import import_module

import click

COMMANDS = {
    "serve": "serve",
    "diagnose": "diagnose",
    "explain": "explain",
    "preflight": "preflight",
    "fit": "fit",
    "capture": "capture",
    "import": "import_files",
    "source": "source",
    "poll": "poll",
    "incidents": "incidents",
    "report": "report",
    "iam-policy": "iam_policy",
    "user": "user",
    "token": "token",
    "backup": "backup",
    "restore": "restore",
    "rekey": "rekey",
    "manage": "manage",
}


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"{__name__}.{COMMANDS[cmd_name]}").command
        return command


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nodegap")
def main() -> None:
    """Find out why you got fewer, or different, AWS nodes than you asked for."""
