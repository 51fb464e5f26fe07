"""The whole story on generated images, through the REST API as any client would tell it."""

import json
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import httpx

from cli.client import Client
from cli.generated import CROPS, write_class_folders
from cli.service import Service
from core import gate
from core.spec import PAPER_FAMILIES
from cropward_robot.commands import say
from cropward_robot.ensemble import Ensemble
from cropward_robot.pull import CURRENT, pull
from ensemble.evaluation import evaluate

MODEL = "demo"
_BUDGET_SECONDS = 80
# Certifying this takes 59 held-out crops, which the generated dataset has.
_MAX_CKR = 0.05


def tell_story(service: Service) -> None:
    client = Client(service.url, service.settings.admin_token)
    robot = service.settings.home / "demo-robot"
    with tempfile.TemporaryDirectory(dir=service.settings.scratch) as scratch:
        say("1. Generating pictures of two crops and three weeds.")
        dataset = client.upload(write_class_folders(Path(scratch, "seen"), each=320), MODEL, CROPS)
        unseen = write_class_folders(Path(scratch, "unseen"), each=40, seed=1)
        service.await_mlflow()

        say("2. Training an ensemble with each of the three objectives.")
        spec = {"budget_seconds": _BUDGET_SECONDS, "max_ckr": _MAX_CKR, "objectives": ["cce", "nmw", "dm"]}
        search = client.post("/searches", datasets=[dataset["id"]], families=PAPER_FAMILIES, **spec)
        versions = client.versions_made(search["job"])
        for version in versions:
            say(f"   version {version['version']}, {version['objective'].upper():3}: {gate.headline(version)}")
        if link := _comparison_link(service, [version["mlflow_run_id"] for version in versions]):
            say(f"   Side by side in MLflow: {link}")

        best = min(versions, key=lambda each: (gate.refusal(each, None) is not None, each["validation_loss"]))
        say(f"3. Approving version {best['version']}. {best['next_step']}")
        client.post(client.path("models", MODEL, "versions", best["version"], "approve"))

        say(f"4. Pulling it into {robot}, with a robot's token.")
        token = client.post("/tokens", name="demo robot", role="robot")
        pull(service.url, MODEL, robot, token["token"])
        client.call("DELETE", client.path("tokens", token["id"]))
        scores, _ = evaluate(Ensemble.load(robot / CURRENT), unseen)
        say(f"   On {scores.images} new generated pictures: {gate.headline(scores.model_dump())}.")


def _comparison_link(service: Service, runs: list[str | None]) -> str | None:
    """None while MLflow has not caught up."""
    if None in runs:
        return None
    url = service.settings.mlflow_url
    run = httpx.get(f"{url}/api/2.0/mlflow/runs/get", params={"run_id": runs[0]}, timeout=60, trust_env=False).json()
    query = {"runs": runs, "experiments": [run["run"]["info"]["experiment_id"]]}
    encoded = urlencode({key: json.dumps(value, separators=(",", ":")) for key, value in query.items()})
    return f"{url}/#/compare-runs?{encoded}&workflowType=machine_learning"
