"""Blobs as answers."""

from fastapi import Response
from fastapi.responses import FileResponse

from store.database import Store
from store.tables import Version


def report_response(store: Store, digest: str) -> FileResponse:
    policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox"
    return FileResponse(store.blobs.path(digest), headers={"Content-Security-Policy": policy}, media_type="text/html")


def held_digests(if_none_match: str) -> list[str]:
    return [tag.strip().removeprefix("W/").strip('"') for tag in if_none_match.split(",")]


def bundle_response(store: Store, version: Version, if_none_match: str = "") -> Response:
    """The ETag is the bundle's SHA-256, so a robot can check the download and need store no tag."""
    tag = f'"{version.bundle}"'
    headers = {"ETag": tag, "Cropward-Version": str(version.number), "Cache-Control": "no-cache"}
    if {version.bundle, "*"} & set(held_digests(if_none_match)):
        return Response(status_code=304, headers=headers)
    name = f"{version.model}-{version.number}.bundle"
    return FileResponse(store.blobs.path(version.bundle), 200, headers, "application/octet-stream", filename=name)
