import hashlib
import io
import json
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cli.generated import Species, seedling
from core.settings import Settings
from cropward_robot import CropwardError, Ensemble
from cropward_robot.bundle import Bundle
from cropward_robot.classifier import Classifier
from cropward_robot.errors import BundleError
from cropward_robot.images import decode
from cropward_robot.pull import pull
from cropward_robot.vote import CropCount
from store.keys import signing_key
from tests.support import assert_refused, run, zipped


def altered(content, **changes):
    archive = zipfile.ZipFile(io.BytesIO(content))
    parts = {name: archive.read(name) for name in archive.namelist()}
    return zipped({**parts, "manifest.json": json.dumps({**json.loads(parts["manifest.json"]), **changes})})


def test_classify_prints_a_line_for_each_image(bundle_path, unseen):
    result = run("cropward-robot", "classify", bundle_path, unseen)
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert (result.returncode, len(lines)) == (0, 150)
    assert {(line["group"], line["action"]) for line in lines} <= {
        ("crop", "keep"),
        ("unknown", "keep"),
        ("weed", "remove"),
    }
    assert {line["label"] for line in lines} == {folder.name for folder in unseen.iterdir()}


def test_an_unreadable_image_does_not_stop_the_others(bundle_path, unseen, tmp_path):
    (tmp_path / "bad.jpg").write_text("no image")
    result = run("cropward-robot", "classify", bundle_path, tmp_path, unseen / "grass-weed")
    assert_refused(result, "bad.jpg", "1 of 31")
    assert len(result.stdout.splitlines()) == 30


def test_what_is_unfamiliar_is_kept(bundle_path):
    rng = np.random.default_rng(0)
    ensemble = Ensemble.load(bundle_path)
    no_plants = [np.full((80, 60, 3), level, np.uint8) for level in (0, 128, 255)] + [
        rng.integers(0, 256, (64, 64, 3), np.uint8)
    ]
    assert {(each.group, each.action) for each in ensemble.classify(no_plants)} == {("unknown", "keep")}
    strangers = [seedling(Species((5, 5), 0.2, 0.09, (170, 60, 150)), rng) for _ in range(30)]
    assert sum(each.action == "remove" for each in ensemble.classify(strangers)) <= 3


def test_the_threshold_and_the_familiarity_check_each_stop_a_removal(bundle_path, unseen):
    bundle = Bundle.parse(bundle_path.read_bytes())
    weeds = [decode(path) for path in unseen.glob("grass-weed/*")]
    strict = (replace(bundle, threshold=1.01), replace(bundle, sees=replace(bundle.sees, floor=1.01)))
    removed = [any(each.action == "remove" for each in Ensemble(b).classify(weeds)) for b in (bundle, *strict)]
    assert removed == [True, False, False]


def test_a_counted_field_turns_a_split_vote_into_unknown(bundle_path, unseen):
    ensemble = Ensemble.load(bundle_path)
    classifier, count = Classifier(ensemble.bundle), CropCount({"broad-crop": 1})
    crop = ensemble.bundle.classes.index("broad-crop")
    (reading,) = classifier.read([decode(next(unseen.glob("broad-crop/*")))])
    split = reading._replace(answers=[crop, crop, 4], answer=crop, familiar=True, score=0)
    assert [classifier.decide(split, count).group for _ in range(2)] == ["crop", "unknown"]
    with pytest.raises(CropwardError, match="blade-crop, broad-crop"):
        ensemble.start_field({"grass-weed": 3})


@pytest.mark.parametrize("image", [np.zeros((9, 9, 3)), np.zeros((9, 9), np.uint8), np.zeros((0, 9, 3), np.uint8)])
def test_an_array_that_is_not_rgb_is_refused(bundle_path, image):
    with pytest.raises(CropwardError, match="uint8 of shape"):
        Ensemble.load(bundle_path).classify([image])


@given(st.floats(0, 0.999), st.integers(1, 255))
def test_a_damaged_bundle_is_refused_or_unchanged(bundle_path, place, flip):
    whole = bundle_path.read_bytes()
    damaged = bytearray(whole)
    damaged[int(place * len(whole))] ^= flip
    with pytest.raises(BundleError):
        Bundle.parse(whole[: int(place * len(whole))])
    try:
        bundle = Bundle.parse(bytes(damaged))
    except BundleError:
        return
    assert bundle.to_bytes() == Bundle.parse(whole).to_bytes()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "Cannot reach"),
        ("checksum", "checksum"),
        ("no bundle", "not a bundle"),
        ("too new", "Upgrade"),
        ("no model", "does not load"),
        ("wrong classes", "do not match"),
        ("changed", "changed after it was signed"),
        ("unsigned", "not signed"),
        ("foreign", "another key"),
        ("another model's", "not of 'field'"),
    ],
)
def test_a_bad_download_leaves_the_old_model(server, bundle_path, tmp_path, fault, cause):
    whole, key = bundle_path.read_bytes(), signing_key(Settings(server.home))
    bundle = Bundle.parse(whole)
    newer = replace(bundle, about={**bundle.about, "version": 3})
    content = {
        "no bundle": b"<html>",
        "too new": altered(whole, format_version=99),
        "no model": replace(bundle, models=(b"junk",)).to_bytes(key),
        "wrong classes": replace(bundle, classes=bundle.classes[:-1]).to_bytes(key),
        "changed": altered(whole, threshold=1e-9),
        "unsigned": newer.to_bytes(),
        "foreign": newer.to_bytes(bytes(32)),
        "another model's": replace(bundle, about={**bundle.about, "model": "plot"}).to_bytes(key),
    }.get(fault, newer.to_bytes(key))
    checksum = hashlib.sha256(whole if fault == "checksum" else content).hexdigest()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", f'"{checksum}"')
            self.end_headers()
            self.wfile.write(content[:1000] if fault == "cut" else content)

    held = {"current.bundle": whole, "trusted.key": server.get("/info")["public_key"].encode()}
    for name, file in held.items():
        (tmp_path / name).write_bytes(file)
    with HTTPServer(("127.0.0.1", 0), Handler) as service:
        threading.Thread(target=service.handle_request, daemon=True).start()
        with pytest.raises(CropwardError, match=cause):
            pull(f"http://127.0.0.1:{service.server_port}", "field", tmp_path, "token")
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == held
