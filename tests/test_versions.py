"""Dataset versions that jobs make of pictures in memory."""

from collections import defaultdict

import numpy as np
import pytest

from cli.generated import SPECIES, seedling
from core import gate
from cropward_robot.errors import CropwardError
from ingest.dataset import SPLITS, read_pixels
from ingest.reading import Picture
from store import jobs
from worker.attempt import Attempt
from worker.dataset_job import make_dataset


def patches(groups, each=4, seed=0):
    rng = np.random.default_rng(seed)
    for group in range(groups):
        for label, species in (("crop", "broad-crop"), ("weed", "grass-weed")):
            for n in range(each):
                yield Picture.of(
                    f"{seed}-{group}-{label}-{n}", label, seedling(SPECIES[species], rng), f"{seed}:{group}"
                )


@pytest.fixture
def attempt(store, tmp_path, monkeypatch):
    monkeypatch.chdir(store.settings.scratch)

    def attempt():
        with store.writing() as db:
            claim = jobs.claim(db, jobs.create(db, "labelling", {}).id, 60)
        return Attempt(store, claim)

    return attempt


@pytest.mark.parametrize("groups", [4, 7, 20])
def test_a_group_lies_in_one_split_and_every_split_has_crops(store, attempt, groups):
    entries = store.manifest(make_dataset(attempt(), "flight", ["crop"], patches(groups)).manifest).entries
    splits = defaultdict(set)
    for entry in entries:
        splits[entry.origin].add(entry.split)
    assert [len(each) for each in splits.values()] == [1] * groups
    assert {entry.split for entry in entries if entry.label == "crop"} == set(SPLITS)
    assert len({entry.group for entry in entries}) == len(entries)


def test_too_few_groups_are_named_as_the_cause(attempt):
    with pytest.raises(CropwardError, match="At least 4 groups"):
        make_dataset(attempt(), "flight", ["crop"], patches(3))


def test_a_version_adds_to_another_without_copying_it_and_stays_auto_labelled(store, attempt):
    first = make_dataset(attempt(), "flight", ["crop"], patches(20), auto_labelled=True)
    before = store.manifest(first.manifest).entries
    added = next(patches(1, seed=1))._replace(label="Dock")
    mended = Picture.of("", "WEED", read_pixels(before[0], store.blobs.path))
    second = make_dataset(attempt(), "flight", [], [added, mended], keep=first.id)
    new, *kept = store.manifest(second.manifest).entries
    assert kept == [before[0]._replace(label="weed"), *before[1:]]
    assert store.blobs.path(new.pack).read_bytes() == added.pixels.tobytes()
    assert (second.version, second.summary["classes"]) == (2, ("Dock", "crop", "weed"))
    assert second.summary["auto_labelled"] and store.manifest(second.manifest).auto_labelled
    assert not make_dataset(attempt(), "flight", ["crop"], patches(20, seed=2)).summary["auto_labelled"]


def test_a_job_that_is_tried_again_makes_no_second_version(attempt):
    job = attempt()
    assert make_dataset(job, "flight", ["crop"], patches(5)).id == make_dataset(job, "flight", ["crop"], patches(5)).id


def test_automatic_labels_need_an_accepted_bound_however_low_it_is():
    figures = {
        **{"unit": "plants", "held_out_crops": 900, "held_out_removed": 0, "ckr_upper_bound": 0.0033, "max_ckr": 0.01},
        **{"weed_removal": 0.9, "min_weed_removal": 0.5, "more_crops_needed": None, "auto_labelled": True},
    }
    assert "nobody has checked" in gate.refusal(figures, None)
    assert gate.refusal(figures, 0.001)
    assert gate.refusal(figures, gate.bound_to_accept(figures)) is None
