"""Real PostgreSQL, Redis and S3 servers on loopback, each with a folder of its own."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from contextlib import ExitStack, suppress
from pathlib import Path

import boto3
import psutil
import psycopg
import pytest
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from tests.support import ROOT, until

LOOPBACK = "127.0.0.1"


def program(name):
    """On PATH, or where Debian and `make servers` put it."""
    folders = [ROOT / ".servers/bin", *Path("/usr/lib/postgresql").glob("*/bin"), os.environ["PATH"]]
    found = shutil.which(name, path=os.pathsep.join(map(str, folders)))
    if found is None:
        pytest.skip(f"{name} is not installed; .ci/run shows where to get it")
    return found


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


class Daemon:
    """Subclasses set `command`, and `probe` raises one of `not_yet` until the server answers."""

    user = None
    environment = None
    stop_signal = signal.SIGKILL
    process = None

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="cropward-test-"))

    def start(self):
        with (self.folder / "log").open("ab") as log:
            options = {"stdout": log, "stderr": log, "cwd": self.folder, "user": self.user, "env": self.environment}
            self.process = psutil.Popen(list(map(str, self.command)), **options)
        until(self._answers)
        return self

    def stop(self):
        if self.process and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait(30)

    def remove(self):
        self.stop()
        shutil.rmtree(self.folder)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(*self.not_yet):
            self.probe()
            return True
        return False


class Postgres(Daemon):
    not_yet = (psycopg.OperationalError,)
    stop_signal = signal.SIGQUIT  # With no checkpoint, like a crash.
    user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.

    def __init__(self):
        initdb = Path(program("initdb"))
        super().__init__()
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.port,) = free_ports(1)
        options = [
            "--pgdata=data",
            "--username=cropward",
            "--auth=trust",
            "--encoding=UTF8",
            "--no-locale",
            "--no-sync",
        ]
        subprocess.run([initdb, *options], cwd=self.folder, user=self.user, check=True, capture_output=True)
        self.command = [initdb.with_name("postgres"), "-D", "data", "-h", LOOPBACK, "-p", self.port, "-k", "", "-F"]

    def url(self, database="postgres"):
        return f"postgresql://cropward@{LOOPBACK}:{self.port}/{database}"

    def probe(self):
        psycopg.connect(self.url()).close()

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class Redis(Daemon):
    """It saves nothing, so it always starts empty."""

    not_yet = (redis.ConnectionError,)

    def __init__(self):
        server = program("redis-server")
        super().__init__()
        (port,) = free_ports(1)
        self.command = [server, "--bind", LOOPBACK, "--port", port, "--save", "", "--databases", 1000]
        self.url, self._databases = f"redis://{LOOPBACK}:{port}", iter(range(1000))

    def probe(self):
        with redis.Redis.from_url(self.url) as client:
            client.ping()

    def new_database(self):
        return f"{self.url}/{next(self._databases)}"


class S3(Daemon):
    not_yet = (BotoCoreError, ClientError)

    def __init__(self):
        weed = program("weed")
        super().__init__()
        names = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = dict(zip(names, free_ports(len(names)), strict=True))
        options = {
            **ports,
            "dir": self.folder,
            "ip": LOOPBACK,
            "ip.bind": LOOPBACK,
            "filer.localSocket": self.folder / "filer.sock",
            "s3.localSocket": self.folder / "s3.sock",
            "s3.port.iceberg": 0,
            "master.telemetry": "false",
            "master.raftHashicorp": "true",
            "master.electionTimeout": "300ms",
            "master.heartbeatInterval": "100ms",
            "master.volumeSizeLimitMB": 64,
            "volume.max": 100,
        }
        self.command = [weed, "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
        self.variables = {
            "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{ports['s3.port']}",
            "AWS_ACCESS_KEY_ID": "cropward",
            "AWS_SECRET_ACCESS_KEY": uuid.uuid4().hex,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "no_proxy": LOOPBACK,
        }
        self.environment = {**os.environ, **self.variables}
        self.client = boto3.client(
            "s3",
            endpoint_url=self.variables["AWS_ENDPOINT_URL"],
            aws_access_key_id="cropward",
            aws_secret_access_key=self.variables["AWS_SECRET_ACCESS_KEY"],
            region_name="us-east-1",
            config=Config(retries={"total_max_attempts": 1}, proxies={}),
        )

    def probe(self):
        with suppress(self.client.exceptions.BucketAlreadyOwnedByYou, self.client.exceptions.BucketAlreadyExists):
            self.client.create_bucket(Bucket="cropward")
        self.client.put_object(Bucket="cropward", Key="probe", Body=b"x" * 5000)


class Servers:
    def __init__(self, stack):
        """They end with the `ExitStack`."""

        def started(daemon):
            stack.callback(daemon.remove)
            return daemon.start()

        self.postgres, self.redis, self.s3 = (started(kind()) for kind in (Postgres, Redis, S3))

    def new_setup(self):
        """The environment of a service that has nothing stored yet."""
        return {
            "CROPWARD_DATABASE_URL": self.postgres.new_database(),
            "CROPWARD_REDIS_URL": self.redis.new_database(),
            "CROPWARD_BUCKET_URL": f"s3://cropward/{uuid.uuid4().hex}",
            **self.s3.variables,
        }
