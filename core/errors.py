"""The kinds of refusal. The API maps each to a status; a plain `CropwardError` is bad input."""

from cropward_robot.errors import CropwardError


class NotFound(CropwardError):
    """What was named does not exist."""


class Conflict(CropwardError):
    """The request is sound, but the present state does not allow it."""


class TooLarge(CropwardError):
    """Input is past a stated limit."""
