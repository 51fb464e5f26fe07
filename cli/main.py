"""The `cropward` command. Each command imports what it needs, to keep `--help` quick."""

import signal

import click

from cli import calling, datasets, labelling, local, maps, operation, remote  # noqa: F401  (They fill COMMANDS.)
from cropward_robot.commands import Commands, interrupt


@click.group(cls=Commands, context_settings={"show_default": True})
@click.version_option(package_name="cropward")
def main() -> None:
    """AutoML for weed control that keeps the crop when in doubt."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


for command in (*local.COMMANDS, *maps.COMMANDS, *operation.COMMANDS, *calling.COMMANDS):
    main.add_command(command)
