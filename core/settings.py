"""Where a service keeps its state, and its limits. Every process of a service reads the same environment."""

import os
from dataclasses import dataclass
from pathlib import Path

MAX_UPLOAD_BYTES = 20 * 2**30
MAX_UNPACKED_BYTES = 50 * 2**30
MAX_FILE_BYTES = 512 * 2**20
MAX_FILES = 1_000_000
MAX_QUEUE = 200_000


@dataclass(frozen=True)
class Settings:
    home: Path
    admin_token: str = ""
    mlflow_url: str | None = None
    """None when this service runs no MLflow: its runs then wait in the database for one that does."""
    lease_seconds: float = 20
    """How long a running job may go without a heartbeat before it is given to another worker."""

    @classmethod
    def from_environment(cls) -> "Settings":
        return cls(
            home=Path(os.environ["CROPWARD_HOME"]),
            admin_token=os.environ.get("CROPWARD_ADMIN_TOKEN", "").strip(),
            mlflow_url=os.environ.get("CROPWARD_MLFLOW_URL") or None,
        )

    @property
    def database_path(self) -> Path:
        return self.home / "cropward.db"

    @property
    def signing_key_path(self) -> Path:
        return self.home / "signing-key"

    @property
    def broker_url(self) -> str:
        return f"sqla+sqlite:///{self.scratch / 'broker.db'}"

    @property
    def blobs(self) -> Path:
        return self.home / "blobs"

    @property
    def scratch(self) -> Path:
        """Emptied at every start. It is on the blobs' file system, so a finished file is moved, not copied."""
        return self.home / "scratch"
