"""Check the set-up, and that what is stored is whole. Nothing is changed."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import Literal, NamedTuple

import httpx
from sqlalchemy import func, select

from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import CropwardError
from cropward_robot.signing import public_key
from store import references, releases, snapshots
from store.blobs import Blobs
from store.broker import celery_app
from store.database import Store
from store.keys import signing_key
from store.tables import Approval, Job, Run, Version

_LOW_DISK, _LATE_SECONDS = 2**30, 600
_RESTORE = "Restore a backup."


class Finding(NamedTuple):
    check: str
    state: Literal["ok", "warning", "fault"]
    detail: str


Said = Iterator[tuple[Literal["ok", "warning", "fault"], str]]


class Checkup:
    def __init__(self, store: Store, revisions: list[str], url: str | None, quick: bool) -> None:
        """`revisions` are this release's, newest first. `url` is the API's, if it is known to run."""
        self._store, self._revisions, self._url, self._quick = store, revisions, url, quick
        self._settings, self._current = store.settings, False

    def findings(self) -> Iterator[Finding]:
        for check in (self.database, self.key, self.disk, self.blobs, self.broker, self.api):
            yield from _run(check)
        for check in (self.versions, self.jobs, self.mlflow) if self._current else ():
            yield from _run(check)

    def database(self) -> Said:
        with self._store.reading() as db:
            revision, faults = snapshots.revision(db), snapshots.damage(db)
        self._current = revision == self._revisions[0]
        for fault in faults[:20]:
            yield "fault", f"{fault}. {_RESTORE}"
        if revision and revision not in self._revisions:
            yield "fault", "It was written by a newer release. Upgrade Cropward."
        elif not self._current:
            yield "warning", "It will be upgraded at the next start. Until then, versions and jobs are not checked."
        elif not faults:
            yield "ok", f"{'PostgreSQL' if self._settings.scaled else 'SQLite'}, at revision {revision}."

    def key(self) -> Said:
        path = self._settings.signing_key_path
        if not (self._settings.scaled or path.exists()):
            yield "fault", f"{path} is missing, and robots will refuse bundles signed with a new one. {_RESTORE}"
            return
        yield "ok", f"Its public key is {public_key(signing_key(self._settings))}."
        for secret in () if self._settings.scaled else (path, path.with_name("admin-token")):
            if secret.exists() and secret.stat().st_mode & 0o044 and secret.parent.stat().st_mode & 0o011:
                yield "fault", f"Other users can read {secret}. Run `chmod 600` on it."

    def disk(self) -> Said:
        free = shutil.disk_usage(self._settings.home).free
        yield "ok" if free > _LOW_DISK else "warning", f"{free / 2**30:.1f} GiB is free for {self._settings.home}."

    def blobs(self) -> Said:
        blobs = self._store.blobs
        with self._store.reading() as db:
            found = references.find(db, blobs)
        sizes = {blob.digest: blob.size for blob in blobs.listing()}
        used = found.kept & sizes.keys()
        faults = dict.fromkeys(found.unreadable, "damaged") | dict.fromkeys(found.needed.keys() - used, "missing")
        faults |= {digest: "damaged" for digest in used if not (self._quick or _is_whole(blobs, digest))}
        for digest, fault in sorted(faults.items()):
            yield "fault", f"The blob {digest} is {fault}: {found.needed.get(digest, 'it is in use')}. {_RESTORE}"
        if not faults:
            spare = sum(sizes[digest] for digest in sizes.keys() - used)
            checked = "are there" if self._quick else "match their checksums"
            unused = f" `cropward gc` can free {spare / 2**20:,.1f} MiB." if spare else ""
            yield (
                "ok",
                f"The {len(used)} in use ({sum(map(sizes.__getitem__, used)) / 2**20:,.1f} MiB) {checked}.{unused}",
            )

    def versions(self) -> Said:
        key, whole = public_key(signing_key(self._settings)), 0
        with self._store.reading() as db:
            models = db.scalars(select(Approval.model).distinct()).all()
            in_force = {each.version_id for model in models for each in releases.standing(db, model)}
            versions = db.scalars(
                select(Version).where(Version.id.in_(in_force)) if self._quick else select(Version)
            ).all()
        for version in versions:
            try:
                with closing(self._store.blobs.open(version.bundle)) as stream:
                    bundle = Bundle.parse(stream.read())
                if bundle.signer != key:
                    raise CropwardError("It is not signed with this service's key. Restore the key from a backup.")
                if version.id in in_force:
                    Ensemble(bundle).check()
                whole += 1
            except (CropwardError, FileNotFoundError) as error:
                yield "fault", f"Version {version.number} of {version.model!r}: {error}"
        if whole == len(versions):
            yield "ok", f"{whole} bundles carry this service's signature, and the {len(in_force)} that robots get run."

    def broker(self) -> Said:
        if self._settings.scaled:
            with celery_app(self._settings).connection_for_write() as connection:
                connection.ensure_connection(max_retries=0)
            yield "ok", "Redis answers."

    def api(self) -> Said:
        if self._url:
            httpx.get(f"{self._url}/healthz", trust_env=False).raise_for_status()
            yield "ok", f"It answers at {self._url}."
        elif not self._settings.scaled:
            yield "ok", "The service is stopped."

    def jobs(self) -> Said:
        with self._store.reading() as db:
            unfinished = db.scalars(select(Job).where(Job.state.in_(["queued", "running"]))).all()
        late = time.time() - _LATE_SECONDS
        running = [job for job in unfinished if job.state == "running"]
        if any(job.lease_until < late for job in running):
            yield "warning", "A job's worker has stopped, and no keeper has taken the job back. Start the service."
        elif not running and any(job.created_at < late for job in unfinished):
            yield "warning", "Jobs have waited for over 10 minutes, and none runs. Start a worker."
        else:
            yield "ok", f"{len(running)} running and {len(unfinished) - len(running)} queued."

    def mlflow(self) -> Said:
        if url := self._settings.mlflow_url:
            httpx.get(f"{url}/health", trust_env=False).raise_for_status()
        with self._store.reading() as db:
            late = Run.pending, Run.ended_at < time.time() - _LATE_SECONDS
            behind = db.scalar(select(func.count()).where(*late))
        if behind:
            yield "warning", f"It lacks {behind} runs that ended over 10 minutes ago. See the keeper's log."
        else:
            yield "ok", "It lacks no run that ended over 10 minutes ago."


def _run(check: Callable[[], Said]) -> Iterator[Finding]:
    try:
        for state, detail in check():
            yield Finding(check.__name__, state, detail)
    except Exception as error:  # Whatever stops one check is a finding, and the others still run.
        yield Finding(check.__name__, "fault", f"It could not be checked: {str(error).strip().partition(chr(10))[0]}")


def _is_whole(blobs: Blobs, digest: str) -> bool:
    checksum = hashlib.sha256()
    with closing(blobs.open(digest)) as stream:
        while chunk := stream.read(2**20):
            checksum.update(chunk)
    return checksum.hexdigest() == digest
