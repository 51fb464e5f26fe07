import hashlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from alembic import command

from core.errors import Conflict
from core.settings import Settings
from core.spec import SearchSpec
from cropward_robot.errors import CropwardError
from migrations import configuration
from store import crews, jobs, runs, searches
from store.blobs import open_blobs
from store.database import get
from store.keys import make_signing_key, signing_key
from store.tables import Helper, Job


def new_job(store):
    with store.writing() as db:
        return jobs.create(db, "dataset", {}).id


def claim(store, job_id, lease=60):
    with store.writing() as db:
        return jobs.claim(db, job_id, lease)


def reconcile(store):
    with store.writing() as db:
        jobs.take_back(db, time.time())
        return [job.id for job in jobs.to_announce(db, lease=20)]


def job(store, job_id):
    with store.reading() as db:
        return get(db, Job, job_id)


def test_the_migrations_make_the_tables_that_the_code_expects(store):
    command.check(configuration(store.settings))
    assert job(store, new_job(store)).state == "queued"


def test_a_message_delivered_many_times_is_claimed_once(store):
    job_id = new_job(store)
    with ThreadPoolExecutor(8) as pool:
        claims = list(pool.map(lambda _: claim(store, job_id), range(8)))
    assert [each for each in claims if each] == [jobs.Claim(job_id, 1)]


def test_a_worker_that_lost_its_lease_can_write_no_more(store):
    job_id = new_job(store)
    stale = claim(store, job_id, lease=-1)
    assert reconcile(store) == [job_id]
    assert claim(store, job_id).attempt == 2
    assert reconcile(store) == []
    with store.writing() as db, pytest.raises(jobs.Superseded):
        jobs.held(db, stale)


def test_a_job_that_always_dies_is_given_up(store):
    job_id = new_job(store)
    while claim(store, job_id, lease=-1):
        reconcile(store)
    assert (job(store, job_id).state, job(store, job_id).attempt) == ("failed", 3)
    assert "worker stopped" in job(store, job_id).error


def test_a_job_that_is_handed_back_is_never_given_up(store):
    job_id = new_job(store)
    for _ in range(jobs.MAX_ATTEMPTS + 1):
        held = claim(store, job_id)
        with store.writing() as db:
            jobs.settle(db, jobs.held(db, held), "its worker was stopped", blameless=True)
    assert job(store, job_id).state == "queued"


def test_idle_workers_are_shared_between_searches_and_make_way_for_a_job_that_waits(store):
    with store.writing() as db:
        first, second = (jobs.create(db, "search", {}) for _ in range(2))
        for each in (first, second):
            jobs.claim(db, each.id, 60)
        for name in "abc":
            crews.check_in(db, name, ["searches"], busy=name == "a")
        crews.check_in(db, "for uploads", ["quick"], busy=False)
        crews.join(db, first, "a")
        assert crews.rebalance(db) == [second.id, first.id]

        for name in "bc":
            crews.join(db, second, name)
            crews.check_in(db, name, ["searches"], busy=True)
        jobs.create(db, "map", {}).created_at -= 10
        assert crews.rebalance(db) == crews.rebalance(db) == []
        assert sorted(helper.leaving for helper in db.query(Helper)) == [False, False, True]

        crews.forget_silent(db, time.time() + 1)
        assert db.query(Helper).count() == 0


def test_a_job_that_left_its_result_is_not_run_again(store):
    held = claim(store, new_job(store), lease=-1)
    with store.writing() as db:
        jobs.held(db, held).result = {}
    with store.writing() as db, pytest.raises(Conflict):
        jobs.cancel(db, held.job_id)
    assert reconcile(store) == []
    assert job(store, held.job_id).state == "succeeded"


def test_a_lost_message_is_sent_again_when_its_job_is_next_in_line(store):
    def announced(seconds_ago):
        with store.writing() as db:
            db.query(Job).update({"published_at": time.time() - seconds_ago})
        return reconcile(store)

    waiting = [new_job(store) for _ in range(3)]
    assert announced(10) == []
    assert announced(31) == waiting[:1]
    with store.writing() as db:
        for name in "ab":
            crews.check_in(db, name, ["quick"], busy=False)
    assert announced(1) == []
    assert announced(10) == waiting[:2]


def test_parallel_writers_lose_nothing(store):
    owner = job(store, new_job(store))

    def write(number):
        with store.writing() as db:
            get(db, Job, owner.id).attempt += 1
            runs.record(db, owner, None, str(number), runs.RunContent())

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(100)))
    assert job(store, owner.id).attempt == 100


def test_a_search_starts_from_its_own_trials_and_from_earlier_winners(store):
    def trial(side, rung, chosen):
        return {"candidate": {"side": side}, "params": 1, "rung": rung, "loss": 1, "accuracy": 1, "chosen": chosen}

    with store.writing() as db:
        earlier, own = (searches.submit(db, SearchSpec(datasets=["a"], budget_seconds=60)) for _ in range(2))
        for values in (trial(32, 0, False), trial(48, 0, False), trial(48, 1, True)):
            searches.keep_trial(db, earlier, values)
        searches.keep_trial(db, own, trial(64, 0, False))
        assert len(searches.trials(db, earlier.id)) == 2
        assert searches.promising(db, own.id) == [{"side": 64}, {"side": 48}]


def test_a_blob_that_fails_its_check_leaves_nothing(store):
    def refuse(draft):
        raise Conflict

    digest = store.blobs.put(b"one")
    with store.blobs.path(digest).open("rb") as stream, pytest.raises(Conflict):
        store.blobs.put_stream(stream, refuse)
    assert store.blobs.put(b"one") == digest
    assert list(store.settings.scratch.iterdir()) == []


def test_blobs_are_listed_and_a_second_put_renews_the_time(store):
    blobs, large = store.blobs, os.urandom(9 * 2**20)
    small, big = blobs.put(b"one"), blobs.put(large)
    assert {blob.digest: blob.size for blob in blobs.listing()} == {small: 3, big: len(large)}
    with blobs.open(big) as stream:
        assert hashlib.file_digest(stream, "sha256").hexdigest() == big
    before = blobs.stat(small).stored_at
    time.sleep(1.1)  # S3 counts in whole seconds.
    blobs.put(b"one")
    assert blobs.stat(small).stored_at > before
    blobs.delete(small)
    assert not blobs.exists(small)
    assert not blobs.path(small).exists()
    with pytest.raises(FileNotFoundError):
        blobs.open(small)


def elsewhere(store, folder, **changes):
    """The settings of a process on another machine."""
    (folder / "scratch").mkdir(parents=True)
    return replace(store.settings, home=folder, **changes)


@pytest.mark.parametrize("store", ["scaled"], indirect=True)
def test_the_cache_is_bounded_but_keeps_what_a_job_uses(store, tmp_path):
    settings = elsewhere(store, tmp_path / "other", cache_bytes=2500)
    held, old, recent, new = (store.blobs.put(bytes([number]) * 1000) for number in range(4))
    blobs = open_blobs(settings)
    for path in (open_blobs(settings, settings.scratch).path(held), blobs.path(old)):
        os.utime(path, (0, 0))
    blobs.path(recent)
    blobs.path(new)
    assert {path.name for path in settings.cache.glob("*/*")} == {held, recent, new}
    assert blobs.read(old) == b"\1" * 1000


@pytest.mark.parametrize("store", ["scaled"], indirect=True)
def test_a_damaged_blob_is_never_handed_out(store, servers, tmp_path):
    digest = store.blobs.put(b"one")
    key = f"{store.settings.bucket_url.rpartition('/')[2]}/blobs/{digest}"
    servers.s3.client.put_object(Bucket="cropward", Key=key, Body=b"two")
    with pytest.raises(CropwardError, match="damaged"):
        open_blobs(elsewhere(store, tmp_path / "other")).read(digest)


def test_the_signing_key_is_made_once(store):
    make_signing_key(store.settings, b"k" * 32)
    make_signing_key(store.settings)
    assert signing_key(store.settings) == b"k" * 32


def test_a_reader_sees_one_snapshot(store):
    with store.reading() as db:
        assert db.query(Job).count() == 0
        new_job(store)
        assert db.query(Job).count() == 0


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("CROPWARD_REDIS_URL", "redis://cache", "CROPWARD_DATABASE_URL"),
        ("CROPWARD_DATABASE_URL", "mysql://user:secret@host", "postgresql://"),
        ("CROPWARD_LEASE_SECONDS", "nan", "CROPWARD_LEASE_SECONDS"),
    ],
)
def test_settings_that_cannot_work_are_refused(tmp_path, monkeypatch, name, value, named):
    monkeypatch.setenv(name, value)
    with pytest.raises(CropwardError, match=named) as refusal:
        Settings.from_environment(tmp_path)
    assert "secret" not in str(refusal.value)
