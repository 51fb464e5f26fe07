"""Blobs in S3-compatible storage, with a bounded local cache of those that are read as files."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from botocore.exceptions import ClientError

from core.settings import Settings
from cropward_robot.errors import CropwardError
from store.blobs import DIGEST, Blob, Blobs, copy_and_hash
from store.outages import Patience, status_of

IN_USE_SECONDS = 600
"""A copy that was asked for this recently is not dropped: the request may still be reading it."""


class Bucket(Blobs):
    """The endpoint and the keys come from boto3's usual variables, like `AWS_ENDPOINT_URL`."""

    def __init__(self, settings: Settings, job_folder: Path | None, patience: Patience) -> None:
        super().__init__(settings.cache, settings.scratch)
        url = urlsplit(settings.bucket_url)
        self._name, self._prefix = url.netloc, f"{url.path.strip('/')}/blobs/".lstrip("/")
        self._cache_bytes, self._job_folder = settings.cache_bytes, job_folder
        self._patience = patience

    @cached_property
    def _client(self) -> Any:
        import boto3
        from botocore.config import Config

        config = Config(connect_timeout=5, read_timeout=60, retries={"mode": "standard"}, max_pool_connections=40)
        return boto3.Session().client("s3", config=config)

    def create(self) -> None:
        try:
            self._client.head_bucket(Bucket=self._name)
        except ClientError as error:
            if status_of(error) != 404:
                raise
            with suppress(self._client.exceptions.BucketAlreadyOwnedByYou, self._client.exceptions.BucketAlreadyExists):
                self._client.create_bucket(Bucket=self._name)

    def path(self, digest: str) -> Path:
        local = self._local(digest)
        try:
            os.utime(local)
        except FileNotFoundError:
            with suppress(FileNotFoundError):
                self._patience(lambda: self._fetch(digest))
        if self._job_folder:  # A second name marks the copy as in use, however the job ends.
            with suppress(FileExistsError, FileNotFoundError):
                os.link(local, self._job_folder / digest)
        return local

    def open(self, digest: str) -> IO[bytes]:
        try:
            return self._client.get_object(Bucket=self._name, Key=self._prefix + digest)["Body"]
        except self._client.exceptions.NoSuchKey:
            raise FileNotFoundError(f"The bucket has no blob {digest}.") from None

    def stat(self, digest: str) -> Blob | None:
        try:
            found = self._client.head_object(Bucket=self._name, Key=self._prefix + digest)
        except ClientError as error:
            if status_of(error) == 404:
                return None
            raise
        return Blob(digest, found["ContentLength"], found["LastModified"].timestamp())

    def listing(self) -> Iterator[Blob]:
        for page in self._client.get_paginator("list_objects_v2").paginate(Bucket=self._name, Prefix=self._prefix):
            for found in page.get("Contents", ()):
                if DIGEST.fullmatch(digest := found["Key"].removeprefix(self._prefix)):
                    yield Blob(digest, found["Size"], found["LastModified"].timestamp())

    def delete(self, digest: str) -> None:
        self._client.delete_object(Bucket=self._name, Key=self._prefix + digest)
        super().delete(digest)

    def _keep(self, draft: Path, digest: str) -> None:
        self._patience(lambda: self._upload(draft, digest))
        self._cache(draft, digest)

    def _upload(self, draft: Path, digest: str) -> None:
        with draft.open("rb") as file:
            self._client.upload_fileobj(file, self._name, self._prefix + digest)

    def _fetch(self, digest: str) -> None:
        with tempfile.TemporaryDirectory(dir=self._scratch) as folder, closing(self.open(digest)) as stream:
            draft = Path(folder, "blob")
            if copy_and_hash(stream, draft) != digest:
                raise CropwardError(f"The blob {digest} is damaged in the bucket. Run `cropward doctor`.")
            self._cache(draft, digest)

    def _cache(self, draft: Path, digest: str) -> None:
        if self._local(digest).exists():  # Replacing it would lose the marks of the jobs that use it.
            os.utime(self._local(digest))
        else:
            super()._keep(draft, digest)
        draft.unlink(missing_ok=True)
        self._trim()

    def _trim(self) -> None:
        """Drop the copies that were used longest ago, until the rest fit."""
        copies = {}
        for path in self._root.glob("??/*"):
            with suppress(FileNotFoundError):
                copies[path] = path.stat()
        excess = sum(found.st_size for found in copies.values()) - self._cache_bytes
        for path, found in sorted(copies.items(), key=lambda copy: copy[1].st_mtime):
            if excess > 0 and found.st_nlink == 1 and found.st_mtime < time.time() - IN_USE_SECONDS:
                path.unlink(missing_ok=True)
                excess -= found.st_size
