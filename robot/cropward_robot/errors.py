"""Errors whose message is written for the user."""


class CropwardError(Exception):
    """The message names the cause and the mend, and is shown without a traceback."""


class ImageError(CropwardError):
    """An image cannot be read."""


class BundleError(CropwardError):
    """A bundle is damaged, or is not one that this release can run."""
