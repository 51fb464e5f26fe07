"""The model that a method maps with: new and taught by a flight's own rows, or loaded from another flight."""

from collections.abc import Callable, Sequence
from pathlib import Path

from core.flight import CROP, FlightSpec
from cropward_robot.errors import CropwardError
from uav import flight
from uav.field import Field
from uav.labels import Labels, Planting
from uav.model_file import About, ModelFile, not_a_model
from uav.patches import Patch, patches_of
from uav.pixel_model import Lesson, PixelModel
from uav.raster import in_turn
from uav.window_model import WindowModel

Model = PixelModel | WindowModel

_LEAST_PATCHES = 5000
"""However short the budget. A ResNet18 that has seen too few calls every plant a crop, and the field clean."""


def new(field: Field, spec: FlightSpec) -> Model:
    if spec.method == "paper":
        return WindowModel(About(method="paper", bands=field.bands.names, spacing=field.spacing))
    return PixelModel.for_field(field, spec.seed)


def load(file: ModelFile, field: Field) -> Model:
    if file.about.bands != field.bands.names:
        raise CropwardError(
            f"The model learnt from the bands {', '.join(file.about.bands)}, and this flight has "
            f"{', '.join(field.bands.names)}. Check --bands, or map it without the model."
        )
    model = PixelModel(file.about) if file.about.method == "default" else WindowModel(file.about)
    try:
        (model.network if isinstance(model, PixelModel) else model.build()).set_weights(file.weights)
    except ValueError:
        raise not_a_model() from None
    return model


def gather(plantings: Sequence[Planting], model: Model, seed: int) -> tuple[list[Lesson], list[Patch]]:
    """From a sample of the flight."""

    def of_tile(labels: Labels) -> tuple[list[Lesson], list[Patch]]:
        lessons = [model.lesson_from(labels)] if isinstance(model, PixelModel) else []
        return lessons, patches_of(labels.tile, labels.classes, flight.rng_for(labels, seed))

    tiles = list(in_turn(of_tile, flight.sample(plantings, seed)))
    return [lesson for lessons, _ in tiles for lesson in lessons], [patch for _, found in tiles for patch in found]


def teach(
    model: Model,
    lessons: Sequence[Lesson],
    patches: Sequence[Patch],
    until: float,
    seed: int,
    progress: Callable[[float], None],
) -> None:
    if isinstance(model, PixelModel):
        model.train(lessons, until, progress)
        return
    if len({patch.kind == CROP for patch in patches}) < 2:
        raise CropwardError(
            "The paper's method needs patches of crop and of weeds, and this flight lacks one. Use the default method."
        )
    progress(0)
    model.fit(patches, Path("patches"), until, seed, _LEAST_PATCHES)
