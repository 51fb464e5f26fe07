import json
import subprocess
import sys

import pytest

from tests.support import ROOT, assert_refused, run


def test_the_demo_tells_the_whole_story(tmp_path):
    result = run("cropward", "demo", "--home", tmp_path, "--port", 0, "--exit")
    assert result.returncode == 0, result.stderr
    for word in ("CCE", "NMW", "DM", "MLflow", "new generated pictures"):
        assert word in result.stderr
    assert (tmp_path / "demo-robot/current.bundle").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--crops", "Maize"], "blade-crop, broad-crop, grass-weed"),
        (["--crops", "broad-crop", "--budget", "soon"], "90s, 10m or 2h"),
        (["--crops", "broad-crop", "--budget", "1s"], "Raise the budget"),
        (["--crops", "broad-crop", "--max-params", "50"], "Raise the cap"),
    ],
)
def test_train_refuses_bad_input_and_leaves_nothing(unseen, tmp_path, arguments, cause):
    assert_refused(run("cropward", "train", unseen, "--out", tmp_path / "out", *arguments, TMPDIR=str(tmp_path)), cause)
    assert list(tmp_path.iterdir()) == []


def test_evaluate_asks_for_the_role_of_a_class_that_the_bundle_lacks(bundle_path, unseen, tmp_path):
    (tmp_path / "Potato").symlink_to(unseen / "broad-crop")
    assert_refused(run("cropward", "evaluate", bundle_path, tmp_path), "'Potato'", "--crops")
    scores = json.loads(run("cropward", "evaluate", bundle_path, tmp_path, "--crops", "Potato", "--json").stdout)
    assert (scores["crops"], scores["accuracy"], scores["weed_removal"]) == (30, 0, None)


def test_a_file_that_is_no_bundle_is_refused(unseen):
    for command in (["cropward", "evaluate"], ["cropward-robot", "classify"]):
        assert_refused(run(*command, ROOT / "README.md", unseen), "not a bundle")


def test_help_loads_nothing_heavy():
    code = "import sys, cli.main, cropward_robot.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"numpy", "sqlalchemy", "httpx", "pydantic"} & set(loaded)
