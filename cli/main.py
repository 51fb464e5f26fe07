"""The `cropward` command. Each command imports what it needs, to keep `--help` quick."""

import signal

import click

from cli import datasets, labelling, local, maps, models, operation, searches
from cropward_robot.commands import Commands, interrupt

_MODULES = {
    "On this machine": local,
    "Datasets": datasets,
    "Labelling": labelling,
    "Searches": searches,
    "Models": models,
    "Drone maps": maps,
    "Operation": operation,
}
_TOPICS = {
    topic: {each.name or "": each for each in vars(module).values() if isinstance(each, click.Command)}
    for topic, module in _MODULES.items()
}


class _ByTopic(Commands):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for topic, commands in _TOPICS.items():
            with formatter.section(topic):
                formatter.write_dl([(f"{name:14}", each.get_short_help_str(200)) for name, each in commands.items()])


@click.group(
    cls=_ByTopic,
    commands={name: each for commands in _TOPICS.values() for name, each in commands.items()},
    context_settings={"show_default": True, "max_content_width": 120},
)
@click.version_option(package_name="cropward")
def main() -> None:
    """AutoML for weed control that keeps the crop when in doubt."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)
