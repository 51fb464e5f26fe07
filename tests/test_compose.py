"""docker-compose.yml, as Compose reads it. No Docker engine is needed, and no image is built."""

import json
import os
import subprocess

import pytest

from cli.main import main
from core.settings import Settings
from tests.servers import program
from tests.support import ROOT, answers

SECRETS = {
    name: f"secret-{name}" for name in ("CROPWARD_ADMIN_TOKEN", "POSTGRES_PASSWORD", "REDIS_PASSWORD", "S3_SECRET")
}


def config(**variables):
    options = ["--env-file", os.devnull, "--profile", "gpu", "config", "--format", "json"]
    command = [program("docker-compose"), *options]
    return subprocess.run(command, cwd=ROOT, env={"HOME": str(ROOT), **variables}, capture_output=True, text=True)


@pytest.fixture(scope="module")
def compose():
    result = config(**SECRETS)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(name):
    result = config(**{**SECRETS, name: ""})
    assert result.returncode != 0
    assert name in result.stderr


def test_only_the_api_is_published_and_mlflow_has_no_other_way_in(compose):
    services = compose["services"]
    published = [
        (name, port["host_ip"], port["target"]) for name in services for port in services[name].get("ports", ())
    ]
    assert published == [("api", "127.0.0.1", 8642)]
    for name in ("mlflow", "postgres", "redis", "s3"):
        assert all(compose["networks"][network].get("internal") for network in services[name]["networks"])
    assert "secret-" not in json.dumps(services["mlflow"])
    assert all("healthcheck" in service for service in services.values())


def test_its_commands_and_variables_are_ones_that_cropward_takes(compose, monkeypatch, tmp_path):
    parts = set()
    for service in (each for each in compose["services"].values() if "build" in each):
        name, *arguments = service["command"]
        given = main.commands[name].make_context(name, [*arguments, "--home", str(tmp_path)]).params
        parts.add((given["part"], *(given["queues"] if given["part"] == "worker" else ())))
        with monkeypatch.context() as patch:
            for variable, value in service["environment"].items():
                patch.setenv(variable, value or "")
            assert Settings.from_environment(tmp_path).scaled == (given["part"] != "mlflow")
        assert given["part"] == "mlflow" or "volumes" not in service
    assert parts == {("api",), ("keeper",), ("mlflow",), ("worker", "searches"), ("worker", "quick")}


def test_seaweedfs_takes_its_options_and_answers_its_health_check(compose, servers):
    service = compose["services"]["s3"]
    known = subprocess.run([program("weed"), "server", "-h"], capture_output=True, text=True).stderr.split()
    assert {option.partition("=")[0] for option in service["command"][1:]} <= set(known)
    path = service["healthcheck"]["test"][-1].rpartition("/")[2]
    assert answers(f"{servers.s3.variables['AWS_ENDPOINT_URL']}/{path}")
