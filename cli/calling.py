"""What the commands that call a running service share."""

import json
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from cli.homes import locate
from cli.options import server_option
from cropward_robot.commands import FOLDER


def remote(function: Callable[..., Any]) -> click.Command:
    """Make a command of a function that takes a client, and print what it returns as JSON."""

    @server_option
    @click.option(
        "--home",
        type=FOLDER,
        envvar="CROPWARD_HOME",
        help="Or the home of one on this machine.  [default: ~/.cropward]",
    )
    @wraps(function)
    def run(server: str | None, home: Path | None, **arguments: Any) -> None:
        from cli.client import Client

        answer = function(Client(*locate(server, home)), **arguments)
        if answer is not None:
            click.echo(json.dumps(answer, indent=2, ensure_ascii=False))

    return click.command()(run)
