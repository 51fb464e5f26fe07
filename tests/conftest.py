import os
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest
from hypothesis import settings

from cli.generated import CROPS, write_class_folders
from core.settings import Settings
from ingest.build import build_dataset
from migrations import upgrade
from store.database import Store
from tests.servers import Servers
from tests.support import MASK_CLASSES, Server, frames, plants, written

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")

ODD_WEED = "<b>mauvaise é & 'herbe'"
CAP = 40_000


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CROPWARD_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may skip here: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def servers():
    with ExitStack() as stack:
        yield Servers(stack)


@pytest.fixture(params=["embedded", "scaled"])
def store(request, tmp_path):
    """Empty, on each set-up in turn."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("CROPWARD_") and name.endswith("_URL")]:
            patch.delenv(name)
        setup = request.getfixturevalue("servers").new_setup() if request.param == "scaled" else {}
        for name, value in {**setup, "CROPWARD_ADMIN_TOKEN": "token"}.items():
            patch.setenv(name, value)
        made = Settings.from_environment(tmp_path)
        made.scratch.mkdir()
        upgrade(made)
        with closing(Store(made)) as opened:
            yield opened


@pytest.fixture(scope="session")
def manifest(tmp_path_factory):
    """A small generated dataset, whose pack `pathlib.Path` locates."""
    folder = tmp_path_factory.mktemp("dataset")
    source = write_class_folders(folder / "source", each=40)
    return build_dataset(source, CROPS, folder / "pack").manifest(str(folder / "pack"))


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    running = Server(tmp_path_factory.mktemp("home"))
    yield running
    running.stop()


@pytest.fixture(scope="session")
def searched(server):
    """One search over two datasets and two objectives. Tests approve `field` only where they say so."""
    other = plants(40, seed=2, species=["broad-crop", "grass-weed"])
    other = {name.replace("grass-weed", ODD_WEED): content for name, content in other.items()}
    datasets = [server.dataset(plants(100, seed=1), "field"), server.dataset(other, "plot é", ["broad-crop"])]
    server.mlflow()
    # The small dataset tests on five weeds, so its weed removal is a matter of chance.
    spec = {"budget_seconds": 80, "max_params": CAP, "objectives": ["cce", "dm"], "min_weed_removal": 0}
    accepted = server.post("/searches", datasets=datasets, **spec)
    job = server.finished(accepted["job"])
    assert job["state"] == "succeeded", job["error"]
    return SimpleNamespace(id=accepted["id"], job=job, datasets=datasets, versions=server.get("/models/field/versions"))


@pytest.fixture(scope="session")
def bundle_path(server, searched, tmp_path_factory):
    path = tmp_path_factory.mktemp("bundle") / "field.bundle"
    path.write_bytes(server.http.get("/models/field/versions/2/bundle").content)
    return path


@pytest.fixture(scope="session")
def rows(server, tmp_path_factory):
    """The model `rows`, of frames: version 1 from `cropward train`, and version 2 recalibrated. Gives 1's bundle."""
    folder = tmp_path_factory.mktemp("frames")
    source = written(frames(30), folder / "rows")
    options = ["--crops", "beet", "--mask-classes", MASK_CLASSES, "--max-ckr", 0.015, "--max-params", 60_000]
    trained = server.command("train", source, *options, "--min-weed-removal", 0.2, "--budget", "35s", "--out", folder)
    assert trained.returncode == 0, trained.stderr
    server.dataset(frames(10, seed=1), "more rows", ["beet"], mask_classes=MASK_CLASSES)
    recalibrated = server.command("recalibrate", "rows", 1, "more rows")
    assert recalibrated.returncode == 0, recalibrated.stderr
    return folder / "rows.bundle"


@pytest.fixture(scope="session")
def unseen(tmp_path_factory):
    return write_class_folders(tmp_path_factory.mktemp("unseen"), each=30, seed=9)
