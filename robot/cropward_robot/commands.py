"""What both commands have in common."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cropward_robot.errors import CropwardError

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Commands(click.Group):
    """A group whose bad input ends in one message, with no traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # Click ends quietly on this, as `| head` expects.
        except (CropwardError, OSError) as error:
            raise click.ClickException(str(error)) from error


class Duration(click.ParamType):
    """`90s`, `10m`, `2h` or `1h30m`, as seconds."""

    name = "duration"
    _PART = r"(\d+(?:\.\d+)?) ?([smh])"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        text = str(value).strip().lower()
        if not re.fullmatch(f"({self._PART} ?)+", text):
            self.fail(f"{value!r} is not a duration. Write it like 90s, 10m or 2h.", param, ctx)
        return sum(float(n) * {"s": 1, "m": 60, "h": 3600}[unit] for n, unit in re.findall(self._PART, text))


def all_of(*options: Any) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def interrupt(*_: Any) -> None:
    """As a signal's handler, it ends the command as Ctrl-C does."""
    raise KeyboardInterrupt


def say(message: str) -> None:
    """Progress goes to standard error, so that standard output is results only."""
    click.echo(message, err=True)
