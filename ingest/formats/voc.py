"""Pascal VOC: an XML file for each frame, with an `object` for each box."""

from xml.etree.ElementTree import Element, ParseError

from defusedxml import ElementTree

from ingest.formats.boxes import Mark, MarkedFrames, around
from ingest.formats.label_files import Unclear, class_name, content_of
from ingest.formats.names import Index
from ingest.sources import SourceFile

_CORNERS = ("xmin", "ymin", "xmax", "ymax")


def read_voc(files: list[SourceFile]) -> MarkedFrames | None:
    documents = [file for file in files if file.suffix == ".xml"]
    if not documents:
        return None
    reader, index, fault = MarkedFrames(files), Index(files), None
    reader.format = "Pascal VOC"
    # The name inside is often stale, as after a renaming, so the file's own name comes first.
    by_name = index.find(map(_image_path, documents))
    claimed = set(by_name.values())
    for file in documents:
        try:
            root = _root(file)
            marks, inside = _marks(root, file), root.findtext("{*}filename", "")
            image = by_name.get(_image_path(file)) or index.find([inside], file).get(inside)
            if image is None or (image in claimed and _image_path(file) not in by_name):
                raise Unclear(f"{file.name} labels no image that is here.")
        except Unclear as error:
            reader.skip(file, str(fault := error).removesuffix("."))
        else:
            reader.add(image, marks)
    if not reader.found:
        raise fault or Unclear(f"The Pascal VOC files, such as {documents[0].name}, have no object.")
    reader.finish(documents)
    return reader


def _image_path(file: SourceFile) -> str:
    """Beside it, or in the folder of images that is beside its folder."""
    folders = (
        part if part.casefold() not in ("annotations", "labels", "xml", "xmls") else "images"
        for part in file.parts[:-1]
    )
    return "/".join((*folders, f"{file.stem}.jpg"))


def _root(file: SourceFile) -> Element:
    try:
        root = ElementTree.fromstring(content_of(file).lstrip(b" \t\r\n"))
    except (ParseError, ValueError, LookupError) as error:
        raise Unclear(f"{file.name} is not plain, valid XML: {error}.") from error
    if root.tag.rpartition("}")[2] != "annotation":
        raise Unclear(f"{file.name} is not Pascal VOC, which starts with <annotation>.")
    return root


def _marks(root: Element, file: SourceFile) -> list[Mark]:
    marks = []
    try:
        width, height = (float(root.findtext(f"{{*}}size/{{*}}{side}") or "0") for side in ("width", "height"))
        size = (width, height) if 1 < width < 1e9 and 1 < height < 1e9 else None
        for plant in root.iterfind("{*}object"):
            corners = [float(plant.findtext(f"{{*}}bndbox/{{*}}{corner}", "")) for corner in _CORNERS]
            left, top, right, bottom = around(corners)
            # Its pixels count from 1, and a box has both of its edges.
            marks.append(Mark(class_name(plant.findtext("{*}name"), file), (left - 1, top - 1, right, bottom), size))
    except ValueError as error:
        raise Unclear(f"{file.name} has a size or a bndbox that cannot be read: {error}.") from error
    return marks
