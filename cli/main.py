"""The `cropward` command. Each command imports what it needs, to keep `--help` quick."""

import signal
from typing import Any

import click

from cli import local, remote
from cropward_robot.commands import Commands


def _interrupt(*_: Any) -> None:
    raise KeyboardInterrupt


@click.group(cls=Commands, context_settings={"show_default": True})
@click.version_option(package_name="cropward")
def main() -> None:
    """AutoML for weed control that keeps the crop when in doubt."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)


for command in (*local.COMMANDS, *remote.COMMANDS):
    main.add_command(command)
