"""The bundle: a zip of a JSON manifest, its signature, a model for each member, and arrays. It holds no code."""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any, NamedTuple

import numpy as np

from cropward_robot import signing
from cropward_robot.errors import BundleError
from cropward_robot.familiarity import Familiarity
from cropward_robot.images import FRAME_SIDE, PREPROCESSING
from cropward_robot.member import RUNTIMES
from cropward_robot.vegetation import METHODS, Colours, Vegetation
from cropward_robot.vote import RULES

FORMAT_VERSION = 1
MAX_BUNDLE_BYTES = 512 * 2**20
_MANIFEST, _SIGNATURE = "manifest.json", "signature.json"
_ARRAYS = ("projection", "known")


class Framing(NamedTuple):
    """What a bundle that was trained on frames knows of them."""

    side: int
    """The longer side at which its members see a frame."""
    shrink: float
    """The camera's pixels to one of the members'."""
    mask_classes: str


@dataclass(frozen=True)
class Bundle:
    classes: tuple[str, ...]
    crops: tuple[str, ...]
    models: tuple[bytes, ...]
    """Each takes one normalised image, and gives a plant's logits and embedding, or the logits of a frame's cells."""
    sees: Familiarity | Framing
    """Single plants, or frames."""
    vote: str
    threshold: float
    """A plant is removed only if its score reaches this."""
    vegetation: Vegetation = Vegetation()
    runtime: str = "tflite"
    about: dict[str, Any] = field(default_factory=dict)
    """How it was made, and its figures. Nothing in it changes a decision."""
    signer: str | None = None
    """The public key whose signature it was read with."""

    def to_bytes(self, signing_key: bytes | None = None) -> bytes:
        members = {f"member-{number}.{self.runtime}": model for number, model in enumerate(self.models, 1)}
        parts = dict(members)
        if isinstance(self.sees, Framing):
            sees: dict[str, Any] = {"frames": self.sees._asdict()}
        else:
            floors = {"floor": self.sees.floor, "weed_floor": self.sees.weed_floor}
            sees = {"familiarity": {"known_weeds": self.sees.weeds, **floors}}
            for name in _ARRAYS:
                buffer = io.BytesIO()
                np.save(buffer, getattr(self.sees, name), allow_pickle=False)
                parts[f"{name}.npy"] = buffer.getvalue()
        manifest = {
            **self.about,
            "format_version": FORMAT_VERSION,
            "classes": self.classes,
            "roles": {name: "crop" if name in self.crops else "weed" for name in self.classes},
            "preprocessing": PREPROCESSING,
            "extraction": {**asdict(self.vegetation), "colours": [each._asdict() for each in self.vegetation.colours]},
            "runtime": self.runtime,
            "models": list(members),
            "vote": self.vote,
            "threshold": self.threshold,
            **sees,
            "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()},
        }
        parts = {_MANIFEST: json.dumps(manifest, indent=1).encode(), **parts}
        if signing_key:
            parts[_SIGNATURE] = signing.sign(parts[_MANIFEST], signing_key)
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, content in parts.items():
                archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
        return output.getvalue()

    @classmethod
    def parse(cls, content: bytes) -> "Bundle":
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                if sum(member.file_size for member in archive.infolist()) > MAX_BUNDLE_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BUNDLE_BYTES:,} bytes")
                return cls._read(archive)
        except BundleError:
            raise
        except Exception as error:  # Damage surfaces as many kinds, from zipfile, json and NumPy alike.
            raise BundleError(f"The file is damaged or is not a bundle ({error}). Pull it again.") from error

    @classmethod
    def _read(cls, archive: zipfile.ZipFile) -> "Bundle":
        def read(name: str) -> bytes:
            with archive.open(name) as file:
                return file.read(archive.getinfo(name).file_size)

        def verified(name: str) -> bytes:
            content = read(name)
            _require(hashlib.sha256(content).hexdigest() == checksums[name], f"{name} has the wrong checksum")
            return content

        stated = read(_MANIFEST)
        manifest = json.loads(stated)
        if (version := manifest.pop("format_version")) != FORMAT_VERSION:
            raise BundleError(
                f"The bundle has format {version}, and this release reads format {FORMAT_VERSION}. "
                "Upgrade cropward-robot."
            )
        checksums, roles, classes = manifest.pop("sha256"), manifest.pop("roles"), tuple(manifest.pop("classes"))
        _require(manifest.pop("preprocessing") == PREPROCESSING, "its preprocessing is not known")
        _require({roles[name] for name in classes} == {"crop", "weed"}, "its roles are not crop and weed")
        _require(manifest["vote"] in RULES, "its vote is not known")
        _require(manifest["runtime"] in RUNTIMES, "its runtime is not known")
        _require(manifest["threshold"] > 0, "its threshold is not positive")
        return cls(
            classes=classes,
            crops=tuple(name for name in classes if roles[name] == "crop"),
            models=tuple(map(verified, manifest.pop("models"))),
            sees=_framing(manifest) if "frames" in manifest else _familiarity(manifest, verified),
            vote=manifest.pop("vote"),
            threshold=float(manifest.pop("threshold")),
            vegetation=_vegetation(**manifest.pop("extraction")),
            runtime=manifest.pop("runtime"),
            about=manifest,
            signer=signing.signer(stated, read(_SIGNATURE)) if _SIGNATURE in archive.namelist() else None,
        )


def _framing(manifest: dict[str, Any]) -> Framing:
    framing = Framing(**manifest.pop("frames"))
    _require(0 < framing.side <= FRAME_SIDE and framing.shrink > 0.1, "its frames have no possible size")
    return framing


def _familiarity(manifest: dict[str, Any], read: Callable[[str], bytes]) -> Familiarity:
    gate = manifest.pop("familiarity")
    projection, known = (np.load(io.BytesIO(read(f"{name}.npy")), allow_pickle=False) for name in _ARRAYS)
    _require(0 < gate["known_weeds"] < len(known), "it lacks known crops or weeds")
    return Familiarity(projection, known, int(gate["known_weeds"]), float(gate["floor"]), float(gate["weed_floor"]))


def _vegetation(method: str, colours: list[dict[str, Any]], bands: list[str], floor: float, room: float) -> Vegetation:
    _require(method in METHODS, "its plant extraction is not known")
    _require(method != "hsv" or bool(colours), "it has no colour ranges")
    _require(method != "ndvi" or {"nir", "red"} <= set(bands[:3]), "it has no bands")
    ranges = (Colours(each["brightness"], each["sensor"], tuple(each["low"]), tuple(each["high"])) for each in colours)
    return Vegetation(method, tuple(ranges), tuple(bands), float(floor), float(room))


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
