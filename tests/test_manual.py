"""The manual's commands, routes and links."""

import re
import shlex

import click
import httpx
import pytest

from cli.main import main
from cropward_robot.cli import main as robot_main
from tests.releases import serving, unpacked
from tests.support import ROOT, TOKEN, frames, plants, run, written, zipped

PAGES = {path.name: path for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])}
ELSEWHERE = {"serve", "run", "train", "search", "retrain", "map", "compare-labels", "onnx", "--camera"}
"""These take minutes or never end. Here they are only parsed; other tests run each."""


def commands(page):
    lines = re.findall(r"^(cropward(?:-robot)? [a-z].*)", PAGES[page].read_text(), re.MULTILINE)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.fixture(scope="module")
def desk(tmp_path_factory):
    """A service that has the model `field`, and a folder with the files that the manual names."""
    old = unpacked(tmp_path_factory.mktemp("manual"))
    bundle, scenes = (old.robot / "current.bundle").read_bytes(), frames(3)
    files = {"plants.zip": zipped(plants(8, seed=3)), "more-plants.zip": zipped(plants(8, seed=4))}
    files |= {f"models/{name}.bundle": bundle for name in ("current", "plants", "seedlings", "carrots")}
    files |= {
        f"{folder}/{name}": content
        for folder in ("plants", "new-plants", "more-seedlings")
        for name, content in plants(1).items()
    }
    files |= {name.replace("images", "frames"): content for name, content in scenes.items() if "images" in name}
    with serving(old.home) as server:
        server.folder = written(files, old.folder / "desk")
        server.post("/tokens", name="robot 8", role="robot")
        yield server


def as_typed(words, desk):
    """With this service's ids, classes and places for the manual's examples."""
    stand_ins = {
        "Maize": lambda: ["broad-crop,blade-crop"],
        "3f2a…": lambda: [desk.get("/queues/field")[0]["id"]],
        "9c41…": lambda: [desk.get("/queues/field")[1]["id"]],
        "TOKEN_ID": lambda: [desk.get("/tokens")[0]["id"]],
        "https://cropward.example": lambda: [desk.url],
        "/mnt/safe/cropward": lambda: ["safe"],
        "~/.cropward": lambda: ["restored"],
        "pass.mp4": list,
        "--watch": list,
    }
    typed = [part for word in words for part in stand_ins.get(word, lambda word=word: [word])()]
    return typed + ["--accept-ckr-bound", "1"] * ("approve" in words)


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)])
def test_a_pages_commands_work_in_their_order(page, desk, monkeypatch):
    monkeypatch.setattr(click.Path, "convert", lambda self, value, *_: value)
    for program, name, *words in commands(page):
        if ELSEWHERE & {name, *words}:
            (main if program == "cropward" else robot_main).commands[name].make_context(name, words)
        else:
            typed = as_typed([name, *words], desk)
            result = run(program, *typed, cwd=desk.folder, CROPWARD_HOME=str(desk.home), CROPWARD_TOKEN=TOKEN)
            assert result.returncode == 0, (typed, result.stderr)


def test_each_command_is_in_the_manual():
    text = "".join(path.read_text() for path in PAGES.values())
    assert [name for name in main.commands if not re.search(rf"(cropward |`){name}\b", text)] == []


def test_the_routes_are_those_of_the_service_and_the_consoles_actions_exist(desk):
    def shapes(routes):
        return {(method.upper(), re.sub(r"\{\w+\}", "{}", path)) for method, path in routes}

    def named(page):
        return shapes(re.findall(r"`(GET|POST|DELETE) (/[^`]*)`", PAGES[page].read_text()))

    paths = httpx.get(f"{desk.url}/openapi.json", trust_env=False).json()["paths"]
    served = shapes((method, path[3:]) for path in paths if path.startswith("/v1") for method in paths[path])
    assert named("api.md") == served
    assert named("console.md") < served
    cells = re.findall(r"^\|.*`(?:GET|POST|DELETE) .*\|(.*)\|$", PAGES["console.md"].read_text(), re.MULTILINE)
    assert len(cells) > 30
    assert {re.findall(r"`([a-z-]+)", cell)[0] for cell in cells} <= main.commands.keys()


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", PAGES[page].read_text()):
        target = PAGES[page].parent / (file or page)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
