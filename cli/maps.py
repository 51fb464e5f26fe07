"""The commands for drone maps."""

import click

COMMANDS: list[click.Command] = []
