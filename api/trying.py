"""The route for trying a version on a photo."""

import base64
import threading
from typing import Annotated, Literal

import cv2
from fastapi import APIRouter, Form, UploadFile
from pydantic import BaseModel, Field

from api.access import needs
from api.context import TheStore
from api.models import Number
from cropward_robot.drawing import draw
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import ImageError
from cropward_robot.images import as_jpeg, decode
from store import releases

router = APIRouter(tags=["models"])

_LIMIT = {"x-max-bytes": 64 * 2**20}
_PICTURE_SIDE = 1280
_ONE_PHOTO = threading.Lock()
"""A decoded photo can take hundreds of megabytes."""
Shows = Literal["plant", "frame"]


class Found(BaseModel):
    label: str
    group: Literal["crop", "weed", "unknown"]
    action: Literal["keep", "remove"]
    confidence: float
    box: list[int] | None = Field(None, description="In a frame: left, top, right and bottom, upright.")
    centre: list[int] | None = None


class Tried(BaseModel):
    shows: Shows
    plants: list[Found]
    picture: str = Field(description="A JPEG in base 64: the photo, upright, with a frame's decisions drawn on it.")


@router.post("/models/{name}/versions/{number}/try", dependencies=[needs("engineer")], openapi_extra=_LIMIT)
def try_version(
    store: TheStore,
    name: str,
    number: Number,
    file: UploadFile,
    shows: Annotated[Shows | None, Form(description="Default: what the version was trained on.")] = None,
) -> Tried:
    """What a robot with this version would do with a photo of one plant, or with a frame. Nothing is stored."""
    with store.reading() as db:
        version = releases.version(db, name, number)
    shows = shows or ("frame" if version.details["figures"]["unit"] == "frames" else "plant")
    with _ONE_PHOTO:
        try:
            photo = decode(file.file)
        except ImageError as error:
            raise ImageError(f"The photo cannot be used: {error}.") from error
        ensemble = Ensemble(store.bundle(version))
        if shows == "frame":
            plants = ensemble.detect(photo)
            found, photo = [each._asdict() for each in plants], draw(photo, plants)
        else:
            found = [each._asdict() for each in ensemble.classify([photo])]
        scale = min(1, _PICTURE_SIDE / max(photo.shape))
        size = [max(1, round(side * scale)) for side in photo.shape[1::-1]]
        picture = as_jpeg(cv2.resize(photo, size, interpolation=cv2.INTER_AREA))
    return Tried.model_validate({"shows": shows, "plants": found, "picture": base64.b64encode(picture).decode()})
