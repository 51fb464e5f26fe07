"""The bundle: a zip of a JSON manifest, one LiteRT model for each member, and two arrays. It holds no code."""

import hashlib
import io
import json
import zipfile
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from cropward_robot.errors import BundleError
from cropward_robot.familiarity import Familiarity
from cropward_robot.images import PREPROCESSING
from cropward_robot.vote import RULES

FORMAT_VERSION = 1
MAX_BUNDLE_BYTES = 512 * 2**20
_MANIFEST = "manifest.json"
_ARRAYS = ("projection", "known")


@dataclass(frozen=True)
class Bundle:
    classes: tuple[str, ...]
    crops: tuple[str, ...]
    models: tuple[bytes, ...]
    """Each takes one normalised image, and gives a row of its logits and a row of its embedding."""
    familiarity: Familiarity
    vote: str
    threshold: float
    """A plant is removed only if its score reaches this."""
    about: dict[str, Any] = field(default_factory=dict)
    """How it was made, and its figures. Nothing in it changes a decision."""

    def to_bytes(self) -> bytes:
        members = {f"member-{number}.tflite": model for number, model in enumerate(self.models, 1)}
        parts = dict(members)
        for name in _ARRAYS:
            buffer = io.BytesIO()
            np.save(buffer, getattr(self.familiarity, name), allow_pickle=False)
            parts[f"{name}.npy"] = buffer.getvalue()
        manifest = {
            **self.about,
            "format_version": FORMAT_VERSION,
            "classes": self.classes,
            "roles": {name: "crop" if name in self.crops else "weed" for name in self.classes},
            "preprocessing": PREPROCESSING,
            "models": list(members),
            "vote": self.vote,
            "threshold": self.threshold,
            "familiarity": {
                "known_weeds": self.familiarity.weeds,
                "floor": self.familiarity.floor,
                "weed_floor": self.familiarity.weed_floor,
            },
            "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()},
        }
        output = io.BytesIO()
        with zipfile.ZipFile(output, "w") as archive:
            for name, content in {_MANIFEST: json.dumps(manifest, indent=1).encode(), **parts}.items():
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

        manifest = json.loads(read(_MANIFEST))
        if (version := manifest.pop("format_version")) != FORMAT_VERSION:
            raise BundleError(
                f"The bundle has format {version}, and this release reads format {FORMAT_VERSION}. "
                "Upgrade cropward-robot."
            )
        checksums, roles, gate = manifest.pop("sha256"), manifest.pop("roles"), manifest.pop("familiarity")
        classes = tuple(manifest.pop("classes"))
        projection, known = (np.load(io.BytesIO(verified(f"{name}.npy")), allow_pickle=False) for name in _ARRAYS)
        _require(manifest.pop("preprocessing") == PREPROCESSING, "its preprocessing is not known")
        _require({roles[name] for name in classes} == {"crop", "weed"}, "its roles are not crop and weed")
        _require(manifest["vote"] in RULES, "its vote is not known")
        _require(manifest["threshold"] > 0, "its threshold is not positive")
        _require(0 < gate["known_weeds"] < len(known), "it lacks known crops or weeds")
        return cls(
            classes=classes,
            crops=tuple(name for name in classes if roles[name] == "crop"),
            models=tuple(map(verified, manifest.pop("models"))),
            familiarity=Familiarity(
                projection, known, int(gate["known_weeds"]), float(gate["floor"]), float(gate["weed_floor"])
            ),
            vote=manifest.pop("vote"),
            threshold=float(manifest.pop("threshold")),
            about=manifest,
        )


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
