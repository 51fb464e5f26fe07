"""The bundle: a zip of a JSON manifest, its signature, a model for each member, and arrays. It holds no code."""

import hashlib
import io
import json
import math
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
_MAX_MANIFEST_BYTES, _MAX_PARTS, _MAX_ROOM = 16 * 2**20, 100, 10
_ENTRY = b"PK\x01\x02"
"""How each entry of a zip's directory starts."""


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
            _require(content.count(_ENTRY) <= _MAX_PARTS, f"it has more than {_MAX_PARTS} parts")
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                for part in archive.infolist():
                    # zipfile unpacks the other methods without regard to the stated size.
                    _require(part.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED), "it is not deflated")
                    small = part.filename not in (_MANIFEST, _SIGNATURE) or part.file_size <= _MAX_MANIFEST_BYTES
                    _require(small, f"{part.filename} is over {_MAX_MANIFEST_BYTES:,} bytes")
                unpacked = sum(part.file_size for part in archive.infolist())
                _require(unpacked <= MAX_BUNDLE_BYTES, f"it unpacks to more than {MAX_BUNDLE_BYTES:,} bytes")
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
        _require(len(set(classes)) == len(classes), "it names a class twice")
        _require(0 < len(set(manifest["models"])) == len(manifest["models"]), "it has no models, or one twice")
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
    possible = type(framing.side) is int and 0 < framing.side <= FRAME_SIDE and 0.1 < framing.shrink < 1e6
    _require(possible, "its frames have no possible size")
    _require(isinstance(framing.mask_classes, str), "its mask classes are not text")
    return framing


def _familiarity(manifest: dict[str, Any], read: Callable[[str], bytes]) -> Familiarity:
    gate = manifest.pop("familiarity")
    projection, known = (np.load(io.BytesIO(read(f"{name}.npy")), allow_pickle=False) for name in _ARRAYS)
    tables = all(each.ndim == 2 and each.dtype.kind == "f" and each.size for each in (projection, known))
    _require(tables, "its arrays are not tables of numbers")
    _require(1 <= gate["known_weeds"] < len(known), "it lacks known crops or weeds")
    return Familiarity(projection, known, int(gate["known_weeds"]), float(gate["floor"]), float(gate["weed_floor"]))


def _vegetation(method: str, colours: list[dict[str, Any]], bands: list[str], floor: float, room: float) -> Vegetation:
    _require(method in METHODS, "its plant extraction is not known")
    _require(method != "hsv" or bool(colours), "it has no colour ranges")
    _require(method != "ndvi" or {"nir", "red"} <= set(bands[:3]), "it has no bands")
    _require(0 < room <= _MAX_ROOM and math.isfinite(floor), "its plant extraction has no possible settings")
    return Vegetation(method, tuple(_colours(**each) for each in colours), tuple(bands), float(floor), float(room))


def _colours(brightness: float, sensor: float | None, low: list[int], high: list[int]) -> Colours:
    levels = len(low) == len(high) == 3 and all(type(each) in (int, float) and abs(each) < 1e3 for each in low + high)
    _require(levels, "a colour range is not one")
    bounds = ((each[0], each[1], each[2]) for each in (low, high))
    return Colours(float(brightness), None if sensor is None else float(sensor), *bounds)


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
