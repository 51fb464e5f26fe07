"""Reaching the service's REST API, for both commands."""

from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from cropward_robot.errors import CropwardError


def connect(url: str, token: str, timeout: float = 30) -> httpx.Client:
    token = token.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise CropwardError("Set CROPWARD_TOKEN to a token from the service.")
    return httpx.Client(
        base_url=url.rstrip("/").removesuffix("/v1") + "/v1",
        headers={"Authorization": f"Bearer {token}"},
        timeout=timeout,
        # A proxy from the environment cannot reach this machine's loopback, and must not see its token.
        trust_env=httpx.URL(url).host not in ("127.0.0.1", "localhost", "::1"),
    )


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turn a failed connection into a message."""
    try:
        yield
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise CropwardError(
            f"Cannot reach the service at {url}: {error}. Check the address, and that it is running."
        ) from error


def problem(response: httpx.Response) -> CropwardError:
    """The error that a refusal describes."""
    response.read()
    if response.headers.get("Content-Type") == "application/problem+json":
        return CropwardError(response.json()["detail"])
    return CropwardError(f"{response.url} answered {response.status_code}. Is this Cropward's address?")
