"""Made-up requests to a real service, and made-up bundles: each is served or refused, and none breaks anything."""

import hashlib
import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cli.generated import frame
from cropward_robot.bundle import Bundle
from cropward_robot.ensemble import Ensemble
from cropward_robot.errors import BundleError
from tests.releases import serving, unpacked
from tests.support import TOKEN, run

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 5))
"""For each route. Raise it for a longer run."""

ODD = [0, -1, 0.5, 1.5, 10**400, 1e300, float("nan"), float("inf"), True, None, "", "crop", [], {}, [[]], [1, 2]]
VALUES = st.sampled_from(ODD) | st.recursive(st.integers() | st.floats() | st.text(max_size=4), st.lists, max_leaves=4)


def test_no_request_that_schemathesis_makes_breaks_the_service(tmp_path):
    old = unpacked(tmp_path)
    with serving(old.home) as server:
        # Half of the paths name something that exists, so that the requests get past "not found".
        real = {"name": ["field", "rows", "raw"], "number": [1, 2, 3]}
        lists = {"dataset_id": "datasets", "search_id": "searches", "job_id": "jobs", "plant_id": "queues/raw"}
        real |= {name: [each["id"] for each in server.get(f"/{path}")] for name, path in lists.items()}
        lines = [f"dictionaries.{name}.values = {json.dumps(values)}" for name, values in real.items()]
        lines += [f'parameters."path.{name}" = {{ dictionary = "{name}", probability = 0.5 }}' for name in real]
        (tmp_path / "schemathesis.toml").write_text("\n".join(lines))
        options = {
            "header": f"Authorization: Bearer {TOKEN}",
            "checks": "not_a_server_error,status_code_conformance,response_schema_conformance",
            "phases": "fuzzing" if EXAMPLES < 10 else "coverage,fuzzing",
            "max-examples": EXAMPLES,
            "seed": 1,
            "request-timeout": 60,
            "suppress-health-check": "all",
            "generation-database": "none",
        }
        arguments = [f"--{name}={value}" for name, value in options.items()]
        result = run("schemathesis", "run", f"{server.url}/openapi.json", "--no-shrink", *arguments, cwd=tmp_path)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """The parts of one for plants and one for frames, unsigned, as anyone could write them."""
    robot, found = unpacked(tmp_path_factory.mktemp("bundles")).robot, []
    for name in ("current.bundle", "rows.bundle"):
        with zipfile.ZipFile(robot / name) as archive:
            found.append({part: archive.read(part) for part in archive.namelist() if part != "signature.json"})
    return found


def packed(parts, manifest=None, method=zipfile.ZIP_STORED):
    """With checksums that match."""
    manifest = manifest or {
        **json.loads(parts["manifest.json"]),
        "sha256": {name: hashlib.sha256(content).hexdigest() for name, content in parts.items()},
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for name, content in {**parts, "manifest.json": json.dumps(manifest)}.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def places(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from places(value[key])


def assert_runs_or_is_refused(content):
    try:
        ensemble = Ensemble(Bundle.parse(content))
        ensemble.check()
    except BundleError:
        return
    found = ensemble.detect(frame(np.random.default_rng(0))[0])
    assert all(each.action == "keep" or each.group == "weed" for each in found)


@settings(max_examples=60 * EXAMPLES)
@given(st.data())
def test_a_bundle_with_any_value_in_its_manifest_runs_or_is_refused(bundles, data):
    parts = bundles[data.draw(st.integers(0, 1))]
    manifest = json.loads(parts["manifest.json"])
    for key in Bundle.parse(packed(parts)).about:
        del manifest[key]
    spots = list(places(manifest))
    holder, key = spots[data.draw(st.integers(0, len(spots) - 1))]
    holder[key] = data.draw(VALUES)
    if data.draw(st.integers(0, 9)) == 9:
        del holder[key]
    assert_runs_or_is_refused(packed(parts, manifest))


@given(
    st.sampled_from(["projection.npy", "known.npy"]),
    st.sampled_from(["f4", "f8", "f2", "i1", "U2", "c8", "?"]),
    st.data(),
)
def test_a_bundle_with_any_array_runs_or_is_refused(bundles, name, kind, data):
    rows, columns = np.load(io.BytesIO(bundles[0][name])).shape
    shape = data.draw(st.sampled_from([(rows, columns), (rows,), (rows, 0), (0, columns), (), (rows, columns, 1)]))
    buffer = io.BytesIO()
    np.save(buffer, np.ones(shape, kind))
    assert_runs_or_is_refused(packed({**bundles[0], name: buffer.getvalue()}))


def test_a_bundle_is_never_unpickled_and_cannot_swell(bundles, tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    parts, objects = bundles[0], io.BytesIO()
    np.save(objects, np.array([Trap()]))
    manifest = json.loads(parts["manifest.json"])
    for content, cause in (
        (packed({**parts, "known.npy": objects.getvalue()}), "pickle"),
        (packed({**parts, "known.npy": pickle.dumps(Trap())}), "pickle"),
        (packed(parts, method=zipfile.ZIP_BZIP2), "not deflated"),
        (packed(parts, {**manifest, "models": manifest["models"] * 10**5}), "one twice"),
        (packed(parts, {**manifest, "padding": " " * 2**24}), "is over"),
        (packed({**parts, **dict.fromkeys(map(str, range(1000)), b"")}), "parts"),
    ):
        with pytest.raises(BundleError, match=cause):
            Bundle.parse(content)
    assert not (tmp_path / "ran").exists()
