"""Read a label file, within a limit."""

import json
import re
from typing import Any

from core.errors import TooLarge
from core.taxonomy import plain
from cropward_robot.errors import CropwardError, ImageError
from ingest.sources import SourceFile

MAX_BYTES = {".json": 2**27, ".csv": 2**26, ".tsv": 2**26, ".txt": 2**24, ".xml": 2**22}
_OTHER_BYTES = 2**18
MAX_LABELS = 1_000_000
MAX_CLASSES, _MAX_CLASS_NAME = 1000, 255
_CONTROL = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff]")
_JSON_CONTAINERS, _JSON_VALUES = 3_000_000, 16_000_000
"""Parsed, these take about as much memory as a whole upload may."""


class Unclear(CropwardError):
    """A file may be meant as labels, and cannot be read as such. It is the error only if nothing else gives labels."""


class Oversized(Unclear, TooLarge):
    pass


def content_of(file: SourceFile) -> bytes:
    limit = MAX_BYTES.get(file.suffix, _OTHER_BYTES)
    try:
        if file.size <= limit and len(content := file.read()) <= limit:
            return content
    except ImageError as error:
        raise CropwardError(f"{file.name}: {error}. Pack it again.") from error
    raise Oversized(f"{file.name} is over the limit of {limit:,} bytes for such a label file. Split it into several.")


def text_of(file: SourceFile) -> str:
    try:
        text = content_of(file).decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise Unclear(f"{file.name} is not UTF-8. Save it as UTF-8, which a spreadsheet calls 'CSV UTF-8'.")
    return text


def json_of(file: SourceFile) -> Any:
    content = content_of(file)
    if content.count(b"[") + content.count(b"{") > _JSON_CONTAINERS or content.count(b",") > _JSON_VALUES:
        raise Oversized(
            f"{file.name} is over the limit of {_JSON_VALUES:,} values, or {_JSON_CONTAINERS:,} lists and objects. "
            "Split it into several."
        )
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise Unclear(f"{file.name} is not valid JSON in UTF-8: {error}. Export it again.") from error


def class_name(text: object, file: SourceFile) -> str:
    """With single spaces, as a spreadsheet shows it."""
    name = plain(" ".join(str(text).replace("\u200b", "").split())) if isinstance(text, str | int) else ""
    if not (0 < len(name) <= _MAX_CLASS_NAME and not _CONTROL.search(name)):
        raise CropwardError(
            f"{file.name} has the class name {ascii(text)[:80]}. Give it 1 to {_MAX_CLASS_NAME} visible letters."
        )
    return name


def require_few(count: int) -> None:
    if count > MAX_LABELS:
        raise TooLarge(f"There are more than the limit of {MAX_LABELS:,} labels. Send fewer.")
