"""Run Cropward's ensembles on a robot."""

from typing import TYPE_CHECKING, Any

from cropward_robot.errors import CropwardError

if TYPE_CHECKING:
    from cropward_robot.ensemble import Ensemble
    from cropward_robot.plants import Decision, Plant, Plants

__all__ = ["CropwardError", "Decision", "Ensemble", "Plant", "Plants"]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `--help` does not wait for LiteRT and OpenCV.
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from cropward_robot import ensemble, plants

    return getattr(ensemble if name == "Ensemble" else plants, name)
