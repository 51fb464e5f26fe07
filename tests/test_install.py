"""The packages as users install them, outside the checkout. These tests need a package index."""

import json
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.support import ROOT, environment, plants, zipped


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=environment(), **options)
    assert result.returncode == 0, result.stderr
    return result.stdout


def install(folder, *requirements):
    venv.create(folder)
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    call(*pip, "install", "--constraint", ROOT / "constraints.txt", *requirements)
    return folder / "bin"


def installed_service(folder, requirement):
    """Its programs, and the folder of its packages."""
    programs = install(folder / "env", "--no-deps", requirement)
    # The dependencies are borrowed from this environment, but not its editable install of the checkout.
    (packages,) = (folder / "env").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    where = call(programs / "python", "-c", "import search; print(search.__file__)", cwd=folder)
    assert Path(where.strip()).is_relative_to(packages)
    return programs, packages


def test_the_installed_wheel_trains_from_any_folder(tmp_path):
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    programs, _ = installed_service(tmp_path, next(tmp_path.glob("*.whl")))
    for name in ("search", "api", "worker"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('shadowed')")
    (tmp_path / "my plants.zip").write_bytes(zipped(plants(20)))
    arguments = ["my plants.zip", "--crops", "broad-crop,blade-crop", "--out", "out", "--budget", "26s"]
    call(programs / "cropward", "train", *arguments, cwd=tmp_path)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"my plants.bundle", "report.html"}
    scores = call(programs / "cropward", "evaluate", "out/my plants.bundle", "my plants.zip", "--json", cwd=tmp_path)
    assert json.loads(scores)["accuracy"] > 0.4


@pytest.mark.skipif(not (ROOT / ".git").exists(), reason="this is not a git checkout")
def test_an_install_from_git_has_every_file_of_the_service(tmp_path):
    programs, packages = installed_service(tmp_path, f"git+{ROOT.as_uri()}")
    committed = call("git", "ls-tree", "-r", "--name-only", "HEAD", cwd=ROOT).splitlines()
    shipped = {name.split("/")[0] for name in committed if name.endswith("/__init__.py")} - {"tests", "benchmarks"}
    wanted = {name.removeprefix("robot/") for name in committed if name.split("/")[0] in shipped} - {"pyproject.toml"}
    assert len(wanted) > 200
    assert [name for name in wanted if not (packages / name).exists()] == []
    assert "train" in call(programs / "cropward", "--help", cwd=tmp_path)


def test_the_robot_installs_alone_and_runs_without_tensorflow(tmp_path, bundle_path, unseen):
    programs = install(tmp_path / "env", ROOT / "robot")
    installed = {path.name for path in (tmp_path / "env").glob("lib/*/site-packages/*")}
    assert not installed & {"tensorflow", "keras", "mlflow", "fastapi", "search", "core"}
    assert len(call(programs / "cropward-robot", "classify", bundle_path, unseen, cwd=tmp_path).splitlines()) == 150
