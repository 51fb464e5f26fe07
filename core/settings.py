"""Where a service keeps its state, and its limits. Every process of a service reads the same environment."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from cropward_robot.errors import CropwardError

MAX_UPLOAD_BYTES = 20 * 2**30
MAX_UNPACKED_BYTES = 50 * 2**30
MAX_FILE_BYTES = 512 * 2**20
MAX_FILES = 1_000_000
MAX_QUEUE = 200_000


SERVERS = {
    "CROPWARD_DATABASE_URL": ("postgresql://", "postgres://"),
    "CROPWARD_REDIS_URL": ("redis://", "rediss://"),
    "CROPWARD_BUCKET_URL": ("s3://",),
}


@dataclass(frozen=True)
class Settings:
    home: Path
    """The embedded service's whole state. On servers, a folder of this process's own that holds nothing lasting."""
    admin_token: str = field(default="", repr=False)
    mlflow_url: str | None = None
    """None when this service runs no MLflow: its runs then wait in the database for one that does."""
    lease_seconds: float = 20
    """How long a running job may go without a heartbeat before it is given to another worker."""
    database_url: str = field(default="", repr=False)
    redis_url: str = field(default="", repr=False)
    bucket_url: str = ""
    cache_bytes: int = 20 * 2**30
    """For local copies of the bucket's blobs."""

    @classmethod
    def from_environment(cls, home: Path | None = None) -> "Settings":
        database_url, redis_url, bucket_url = _servers()
        return cls(
            home=home or Path(os.environ["CROPWARD_HOME"]),
            admin_token=os.environ.get("CROPWARD_ADMIN_TOKEN", "").strip(),
            mlflow_url=os.environ.get("CROPWARD_MLFLOW_URL", "").rstrip("/") or None,
            lease_seconds=_positive("CROPWARD_LEASE_SECONDS", cls.lease_seconds),
            database_url=database_url,
            redis_url=redis_url,
            bucket_url=bucket_url,
            cache_bytes=int(_positive("CROPWARD_CACHE_GB", cls.cache_bytes / 2**30) * 2**30),
        )

    @property
    def scaled(self) -> bool:
        """Whether the state is on PostgreSQL, Redis and S3, and not in the home."""
        return bool(self.database_url)

    @property
    def database_path(self) -> Path:
        return self.home / "cropward.db"

    @property
    def signing_key_path(self) -> Path:
        return self.home / "signing-key"

    @property
    def broker_url(self) -> str:
        return self.redis_url or f"sqla+sqlite:///{self.scratch / 'broker.db'}"

    @property
    def blobs(self) -> Path:
        return self.home / "blobs"

    @property
    def sign_of_life(self) -> Path:
        """A worker or a keeper touches it whenever it has reached the database. Health checks read its age."""
        return self.home / "alive"

    @property
    def cache(self) -> Path:
        return self.home / "cache"

    @property
    def scratch(self) -> Path:
        """Emptied at every start. It is on the blobs' file system, so a finished file is moved, not copied."""
        return self.home / "scratch"


def _servers() -> list[str]:
    """All three or none: with only some, each process would quietly keep the rest to itself."""
    urls = [os.environ.get(name, "").strip() for name in SERVERS]
    for (name, schemes), url in zip(SERVERS.items(), urls, strict=True):
        if any(urls) and not url.startswith(schemes):
            raise CropwardError(f"{name} must start with {schemes[0]}. Set all of {', '.join(SERVERS)}, or none.")
    return urls


def _positive(name: str, default: float) -> float:
    with suppress(ValueError):
        if 0 < (value := float(os.environ.get(name) or default)) < 1e9:
            return value
    raise CropwardError(f"{name} must be a number above 0.")
