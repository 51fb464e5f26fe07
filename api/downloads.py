"""Blobs as answers."""

from typing import Any

from fastapi.responses import FileResponse

from store.database import Store
from store.tables import Version

BUNDLE_OR_UNCHANGED: dict[int | str, dict[str, Any]] = {304: {"description": "The caller has this bundle."}}


def report_response(store: Store, digest: str) -> FileResponse:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox"
    return FileResponse(store.blobs.path(digest), headers={"Content-Security-Policy": policy}, media_type="text/html")


def held_digests(if_none_match: str) -> list[str]:
    return [tag.strip().removeprefix("W/").strip('"') for tag in if_none_match.split(",")]


def bundle_headers(version: Version) -> dict[str, str]:
    """The ETag is the bundle's SHA-256, so a robot can check the download and need store no tag."""
    return {"ETag": f'"{version.bundle}"', "Cropward-Version": str(version.number), "Cache-Control": "no-cache"}


def bundle_response(store: Store, version: Version) -> FileResponse:
    name, path = f"{version.model}-{version.number}.bundle", store.blobs.path(version.bundle)
    return FileResponse(path, 200, bundle_headers(version), "application/octet-stream", filename=name)
