"""The database's schema over time."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from core.settings import Settings
from cropward_robot.errors import CropwardError


def configuration(settings: Settings) -> Config:
    config = Config(attributes={"settings": settings})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    return config


def upgrade(settings: Settings) -> None:
    """Create the database, or bring it up to this release."""
    try:
        command.upgrade(configuration(settings), "head")
    except CommandError as error:
        name = "The database" if settings.scaled else settings.database_path
        raise CropwardError(f"{name} was written by a newer release ({error}). Upgrade Cropward.") from error
