"""Real processes meet real faults, and publish what a clean run does or leave the last snapshot."""

import json
import resource
import shutil
import signal
import time

import psutil
import pytest
from celery import Celery

from pipeline.parts import index, part, published, wait_until, write, write_parts
from veduta import Settings, Veduta
from veduta.pipeline import leases
from veduta_schemas.errors import DamagedError, RefusedError, UnavailableError
from veduta_workers.storage.s3 import S3Store

INDEX = ("index", "--method", "silhouette", "--jobs", 1)


@pytest.fixture
def slow(tasks, monkeypatch):
    """Tasks slow enough to be interrupted."""
    monkeypatch.setenv("FAULT_PAUSE_S", "0.1")
    return tasks


@pytest.fixture(params=["local pool", "celery"])
def workers(request, tasks, monkeypatch, tmp_path):
    """Either executor, set in the environment. Call it once the environment is complete."""
    if request.param == "celery":
        return request.getfixturevalue("cluster").start_worker
    monkeypatch.setenv("VEDUTA_STORE", str(tmp_path / "store"))
    return lambda: None


@pytest.fixture
def copy(clean_store, tmp_path):
    return Veduta(shutil.copytree(clean_store, tmp_path / "store")).meshes()


def succeeds(process):
    output = process.communicate(timeout=200)
    assert process.returncode == 0, output
    return output[0]


def test_workers_that_cannot_see_the_files_publish_the_same(cluster, tasks, source, clean):
    for _ in range(2):
        cluster.start_worker(env={"FAULT_HIDE": str(source)})
    meshes = Veduta().meshes()
    assert index(meshes, source).computed == clean["items"]
    assert published(meshes) == clean
    assert list(meshes.workspace.store.list("staging/")) == []
    assert index(meshes, source).computed == 0
    assert "batch stored" in [json.loads(line)["event"] for line in cluster.log.open()]


def test_files_are_copied_only_once_a_worker_has_failed_to_read_one(
    cluster, tasks, tmp_path, monkeypatch
):
    staged, put = [], S3Store.put

    def counting(store, key, data):
        staged.extend([len(data)] if key.startswith("staging/") else [])
        put(store, key, data)

    monkeypatch.setattr(S3Store, "put", counting)
    cluster.start_worker(env={"FAULT_HIDE": str(tmp_path / "hidden")})
    meshes = Veduta().meshes()
    assert index(meshes, write_parts(tmp_path / "seen", range(3))).items == 3 and not staged
    large = write(tmp_path / "hidden" / "large.obj", part(3) + "# a remark\n" * 10_000)
    report = index(meshes, large.parent)
    assert (report.items, report.failed) == (4, [])
    assert 0 < sum(staged) < large.stat().st_size / 10


def test_shared_folders_and_s3_sources_are_read_in_place(
    cluster, tasks, source, tmp_path, s3_store
):
    from veduta_workers.storage import open_store

    bucket = open_store(f"{s3_store}-source", patience_s=10)
    bucket.put("a b+c/é.obj", part(100).encode())
    bucket.put("__MACOSX/._x.obj", b"junk")
    cluster.start_worker(env={"FAULT_HIDE": str(tmp_path / "hidden")})
    meshes = Veduta().meshes()
    assert index(meshes, bucket.location, source, shared=True).items == 25
    unseen = index(meshes, write_parts(tmp_path / "hidden", [101]), shared=True)
    assert "could not be read" in unseen.failed[0].reason
    assert index(meshes, tmp_path / "hidden", shared=False).items == 26


def test_inputs_that_crash_hang_or_exhaust_memory_are_quarantined(
    workers, source, clean, tmp_path, monkeypatch
):
    causes = {"giant": "memory", "hang": "longer than 4 s", "leak": "memory", "segfault": "SIGSEGV"}
    for seed, name in enumerate(causes, 100):
        write(tmp_path / "bad" / f"{name}.obj", part(seed))
    monkeypatch.setenv("VEDUTA_TASK_TIMEOUT_S", "4")
    monkeypatch.setenv("VEDUTA_TASK_MEMORY_BYTES", str(7 * 10**8))
    workers()
    meshes = Veduta().meshes()
    report = index(meshes, source, tmp_path / "bad", jobs=2)
    for failure, cause in zip(report.failed, causes.values(), strict=True):
        assert failure.reason.startswith("quarantined")
        assert cause in failure.reason
    differing = {k for k, v in published(meshes)["segments"].items() if v != clean["segments"][k]}
    assert differing == {"names"}  # With two sources, their own names are indexed too.
    assert published(meshes)["segments"].keys() == clean["segments"].keys()
    assert index(meshes).computed == 0
    for seed, name in enumerate(causes, 100):
        (tmp_path / "bad" / f"{name}.obj").rename(tmp_path / "bad" / f"{seed}.obj")
    assert len(index(meshes).failed) == 4
    assert meshes.retry_failed(jobs=1).failed == []


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_run_loses_no_finished_work(slow, start, source, clean, tmp_path, stop):
    meshes = Veduta(tmp_path / "store").meshes()
    run = start(*INDEX, source, "--store", tmp_path / "store")
    slow.wait_for(8)
    children = psutil.Process(run.pid).children()
    run.send_signal(stop)
    assert "Traceback" not in run.communicate()[1]
    wait_until(lambda: not any(c.is_running() and c.status() != "zombie" for c in children))
    meshes.workspace.gc(keep_days=0)
    assert index(meshes, source).computed <= clean["items"] - 7
    assert published(meshes) == clean
    states = [run.state for run in meshes.workspace.status().runs if run.action == "index"]
    assert states == ["done", "interrupted"]


def test_a_killed_orchestrator_is_simply_run_again(cluster, slow, start, source, clean):
    cluster.start_worker()
    run = start(*INDEX, source)
    slow.wait_for(8)
    run.kill()
    run.wait()
    meshes = Veduta().meshes()
    assert index(meshes, source).computed < clean["items"]
    assert published(meshes) == clean
    assert list(meshes.workspace.store.list("staging/")) == []


def test_a_killed_workers_batch_goes_to_another(cluster, slow, start, source, clean):
    doomed = psutil.Process(cluster.start_worker(env={"FAULT_PAUSE_S": "1000"}).pid)
    run = start(*INDEX, source)
    wait_until(lambda: len(doomed.children(recursive=True)) == 2)
    time.sleep(1.5)  # Long enough for the planner to have seen the lease.
    for process in [doomed, *doomed.children(recursive=True)]:
        process.kill()
    cluster.start_worker()
    succeeds(run)
    assert published(Veduta().meshes()) == clean


def test_redis_restarted_empty(cluster, valkey, slow, start, source, clean):
    cluster.start_worker()
    run = start(*INDEX, source)
    slow.wait_for(3)
    valkey.stop()
    time.sleep(2)
    valkey.start()
    succeeds(run)
    assert published(Veduta().meshes()) == clean


def test_no_batch_waits_behind_a_busy_worker(cluster, tasks, start, source):
    cluster.start_worker(env={"FAULT_PAUSE_S": "1000"})
    start(*INDEX, source)
    wait_until(lambda: cluster.workers()[0].working_on)
    time.sleep(1)
    assert Veduta().status().queues["bulk"] == 1


def test_s3_away_for_twenty_seconds(cluster, seaweed, slow, start, source, clean):
    cluster.start_worker()
    run = start(*INDEX, source)
    slow.wait_for(3)
    seaweed.stop()
    time.sleep(20)
    seaweed.start()
    succeeds(run)
    assert published(Veduta().meshes()) == clean


def test_every_message_delivered_twice(cluster, tasks, source, clean, monkeypatch):
    cluster.start_worker(jobs=2)
    send = Celery.send_task
    monkeypatch.setattr(Celery, "send_task", lambda *a, **k: [send(*a, **k), send(*a, **k)])
    meshes = Veduta().meshes()
    index(meshes, source)
    assert published(meshes) == clean
    assert len(tasks.finished()) == clean["items"]


def test_two_runs_on_one_collection_take_turns(slow, start, source, clean, tmp_path):
    runs = [start(*INDEX, source, "--store", tmp_path / "store", "--json") for _ in range(2)]
    assert sorted(json.loads(succeeds(run))["computed"] for run in runs) == [0, clean["items"]]
    assert published(Veduta(tmp_path / "store").meshes()) == clean


def test_a_run_that_loses_the_race_to_publish_merges(copy, tmp_path, monkeypatch):
    monkeypatch.setattr(leases.Lease, "_conflicting_run", lambda self: None)
    rivals = [write_parts(tmp_path / "rival", [101])]

    def overtake(progress):
        if progress.phase == "Reducing" and rivals:
            index(copy, rivals.pop())

    report = index(copy, write_parts(tmp_path / "own", [100]), progress=overtake)
    assert (report.snapshot, report.items, report.computed) == (3, 26, 1)


def test_a_full_disk_stops_the_run_and_blames_no_file(copy, clean, cli, tmp_path):
    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    more, store = write_parts(tmp_path / "more", [100]), copy.workspace.store.location
    hasty = {"VEDUTA_PATIENCE_S": "1", "PYTHONDONTWRITEBYTECODE": "1"}
    stopped = cli(*INDEX, more, store=store, env=hasty, status=1, preexec_fn=fill_disk)
    assert "unavailable" in stopped.stderr
    assert published(copy) == clean
    report = index(copy, more)
    assert (report.items, report.failed) == (25, [])


@pytest.mark.parametrize("harm", ["flip", "delete"])
@pytest.mark.parametrize("what", ["manifest", "catalog", "ledger", "index", "pack"])
def test_a_damaged_object_is_computed_again(copy, source, clean, what, harm):
    store, manifest = copy.workspace.store, copy.snapshot().manifest
    segment = getattr(manifest, what, None) or next(iter(manifest.segments.values()))
    key = {
        "manifest": "collections/meshes/snapshots/0000000001.json",
        "pack": max(store.list("results/"), key=lambda entry: entry.size).key,
    }.get(what, f"collections/meshes/segments/{segment.sha256}")
    data = bytearray(store.get(key))
    data[-20] ^= 1
    store.put(key, bytes(data)) if harm == "flip" else store.delete(key)
    meshes = Veduta(store.location).meshes()
    if what == "index":
        with pytest.raises(DamagedError, match="--verify"):
            published(meshes)
    report = index(meshes, source, verify=(what, harm) == ("pack", "flip"))
    assert bool(report.computed) == (what == "pack")
    assert published(Veduta(store.location).meshes()) == clean
    assert index(meshes, verify=True).computed == 0


def test_damage_met_while_reducing_is_repaired_in_the_same_run(copy, tmp_path):
    store = copy.workspace.store
    for pack in list(store.list("results/")):
        store.put(pack.key, store.get(pack.key)[:-9])
    report = index(copy, write_parts(tmp_path / "more", [100]))
    assert (report.items, report.failed) == (25, [])


def test_a_source_unmounted_during_the_run(copy, clean, tmp_path):
    share = write_parts(tmp_path / "share", range(100, 110))

    def unmount(progress):
        if progress.total and progress.phase != "Reading":
            shutil.rmtree(share, ignore_errors=True)

    with pytest.raises(UnavailableError, match="share"):
        index(copy, share, progress=unmount)
    assert published(copy) == clean


def test_a_worker_of_another_release_refuses_by_name(cluster, tasks, source, clean):
    cluster.start_worker(env={"FAULT_VERSION": "999"})
    meshes, name = Veduta().meshes(), cluster.workers()[0].name
    with pytest.raises(RefusedError, match=f"{name} refuses .* version 999"):
        index(meshes, source)
    cluster.start_worker()
    index(meshes, source)
    assert published(meshes) == clean


def test_a_worker_with_another_store_refuses(cluster, source, tmp_path):
    cluster.start_worker(env={"VEDUTA_STORE": str(tmp_path)})
    with pytest.raises(RefusedError, match="VEDUTA_STORE"):
        index(Veduta().meshes(), source)


def test_a_run_without_workers_says_how_to_get_some(cluster, source):
    with pytest.raises(UnavailableError, match="veduta worker"):
        index(Veduta(settings=Settings(patience_s=1)).meshes(), source)
    assert Veduta().status().queues["bulk"] == 0
