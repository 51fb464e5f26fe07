"""The commands for running a service."""

import click

COMMANDS: list[click.Command] = []
