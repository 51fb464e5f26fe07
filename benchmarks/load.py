"""1,000 robots that poll every 5 s beside a running search, and lists at 10,000 jobs.

    python -m benchmarks.load

Each robot has a token of its own and, like `cropward-robot pull`, opens a connection for each poll. A poll is timed
from when it was due, so a slow answer cannot hide the polls behind it. The robots share the service's cores.
"""

import asyncio
import random
import re
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import click
import httpx
import numpy as np
import psutil

from benchmarks.common import keep
from core.settings import Settings
from migrations import upgrade
from store import tokens
from store.database import Store
from store.tables import Job
from tests.releases import serving, unpacked
from tests.support import Server, plants, until

INTERVAL, JOBS = 5.0, 10_000


class Fleet:
    def __init__(self, url: str, secrets: list[str], tag: str) -> None:
        self._url, self._held = httpx.URL(url), dict.fromkeys(secrets, tag.encode())

    async def run(self, seconds: float) -> dict[str, float]:
        rng, start = random.Random(0), time.monotonic() + 0.5
        self._times: list[float] = []
        self._statuses: list[int] = []
        await asyncio.gather(
            *(self._robot(each, start + rng.uniform(0, INTERVAL), start + seconds) for each in self._held)
        )
        downloads, unchanged = self._statuses.count(200), self._statuses.count(304)
        counts = {"polls": len(self._times), "downloads": downloads, "errors": len(self._times) - downloads - unchanged}
        return counts | spread(self._times)

    async def _robot(self, secret: str, first: float, end: float) -> None:
        for due in np.arange(first, end, INTERVAL).tolist():
            await asyncio.sleep(due - time.monotonic())
            try:
                status = await asyncio.wait_for(self._poll(secret), 30)
            except (OSError, ValueError):
                status = 0
            self._times.append(time.monotonic() - due)
            self._statuses.append(status)

    async def _poll(self, secret: str) -> int:
        reader, writer = await asyncio.open_connection(self._url.host, self._url.port)
        with closing(writer):
            writer.write(
                b"GET /v1/models/field/approved HTTP/1.1\r\nHost: %b\r\nAuthorization: Bearer %b\r\n"
                b"If-None-Match: %b\r\nConnection: close\r\n\r\n"
                % (self._url.netloc, secret.encode(), self._held[secret])
            )
            answer = await reader.read()
        if tag := re.search(rb"\r\netag: (.+)\r\n", answer):
            self._held[secret] = tag[1]
        return int(answer[9:12])


def spread(seconds: list[float]) -> dict[str, float]:
    return {f"p{share}_ms": round(1000 * float(np.percentile(seconds, share)), 1) for share in (50, 99, 100)}


def fill(home: Path, robots: int) -> list[str]:
    settings = Settings(home)
    upgrade(settings)
    with closing(Store(settings)) as store, store.writing() as db:
        done = {"kind": "dataset", "state": "succeeded", "request": {}, "result": {"version": 1}}
        db.add_all(Job(**done, created_at=time.time() - age) for age in range(JOBS))
        return [tokens.issue(db, f"robot-{number}", "robot")[1] for number in range(robots)]


def timed(server: Server, path: str) -> dict[str, float]:
    return spread([server.http.get(path).raise_for_status().elapsed.total_seconds() for _ in range(20)])


@click.command()
@click.option("--robots", default=1000)
@click.option("--seconds", default=40.0, help="Of steady polling.")
def main(robots: int, seconds: float) -> None:
    def tell(what: str, row: dict[str, Any]) -> None:
        print(what, row, flush=True)
        keep("load", {"what": what, "robots": robots, **row})

    with tempfile.TemporaryDirectory() as folder:
        home = unpacked(Path(folder)).home
        secrets = fill(home, robots)
        with serving(home) as server:
            job = server.post("/searches", datasets=[server.dataset(plants(100), "load")], budget_seconds=600)["job"]
            until(lambda: server.get(f"/jobs/{job}")["progress"] > 0.01)
            approved = server.http.get("/models/field/approved")
            fleet = Fleet(server.url, secrets, approved.headers["ETag"])
            (api,) = server.processes("cli.parts", "api")
            api.cpu_percent(), psutil.cpu_percent()
            steady = asyncio.run(fleet.run(seconds))
            tell("polls", steady | {"api_core_percent": api.cpu_percent(), "machine_percent": psutil.cpu_percent()})
            server.post("/models/field/rollback")
            tell("all download another version", asyncio.run(fleet.run(INTERVAL)) | {"bytes": len(approved.content)})
            for path in (
                "/jobs",
                f"/jobs?offset={JOBS - 100}",
                "/jobs?limit=1000",
                "/datasets",
                "/searches",
                "/robots",
            ):
                tell(path, timed(server, path))
            tell("/metrics", timed(server, f"{server.url}/metrics"))
            if (state := server.get(f"/jobs/{job}")["state"]) != "running":
                raise click.ClickException(f"The search is {state}, so these figures are not of a loaded machine.")


if __name__ == "__main__":
    main()
