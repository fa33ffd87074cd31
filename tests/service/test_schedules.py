"""When schedules fall due, and how schedulers serve them."""

import itertools
import json
import shutil
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from deploy.servers import free_ports
from pipeline.parts import index, published, wait_until, write_parts
from veduta import Veduta
from veduta.scheduler import serve_schedule
from veduta.scheduling.times import next_due, next_tick
from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.schedules import Schedule, Tick
from veduta_schemas.settings import Settings
from veduta_workers.storage import documents

MADE = datetime(2026, 1, 1, tzinfo=UTC)


def schedule(**timing):
    fields = {"name": "s", "collection": "meshes", "kind": "meshes", "created": MADE}
    return Schedule(**fields | {"timezone": "Europe/Berlin"} | timing)


@pytest.mark.parametrize(
    ("day", "hours_utc"),
    [
        ("2026-03-28", ["28 01:30", "29 01:00", "30 00:30"]),  # 02:30 does not exist on the 29th.
        ("2026-10-24", ["24 00:30", "25 00:30", "26 01:30"]),  # 02:30 comes twice on the 25th.
    ],
)
def test_a_nightly_run_comes_once_a_night_when_the_clocks_change(day, hours_utc):
    nightly, moment = schedule(cron="30 2 * * *"), datetime.fromisoformat(f"{day}T00:00Z")
    assert [f"{(moment := next_tick(nightly, moment)):%d %H:%M}" for _ in range(3)] == hours_utc


@given(
    st.sampled_from([{"cron": "*/20 * * * *"}, {"cron": "30 2 * * 1"}, {"every_s": 977}]),
    st.integers(0, 400 * 86400),
)
def test_one_run_makes_up_for_any_number_of_missed_ticks(timing, idle_s):
    now = MADE + timedelta(seconds=idle_s)
    served = Tick(due=now, run="r", tries=1, served=True)
    assert now < next_due(schedule(**timing), served) <= now + timedelta(days=7, hours=1)


def test_an_interrupted_tick_is_taken_up_again_but_not_for_ever():
    ticks = [Tick(due=MADE, run="r", tries=tries, served=False) for tries in (1, 3)]
    assert [next_due(schedule(every_s=60), tick) == MADE for tick in ticks] == [True, False]


@pytest.mark.parametrize(
    "timing",
    [
        {},
        {"cron": "61 * * * *"},
        {"cron": "0 0 30 2 *"},
        {"cron": "0 2 * * *", "timezone": "Mars/Olympus"},
        {"every": timedelta(0)},
    ],
)
def test_a_schedule_that_cannot_run_is_refused(timing, tmp_path):
    with pytest.raises(UsageError):
        Veduta(tmp_path).schedules.add("s", tmp_path, **timing)


def test_missed_ticks_are_made_up_once_and_a_failure_leaves_a_record(clean_store, tmp_path):
    veduta = Veduta(shutil.copytree(clean_store, tmp_path / "store"))
    missed = schedule(cron="0 2 * * *", sources=[str(tmp_path / "unmounted")])
    veduta.store.put("schedules/s.json", documents.encode(missed))
    with pytest.raises(UnavailableError):
        serve_schedule(veduta, "s")
    assert serve_schedule(veduta, "s") is None
    (run,) = [run for run in veduta.status().runs if run.schedule]
    assert (run.state, "unmounted" in run.error) == ("failed", True)


def test_once_a_day_a_schedule_frees_its_own_expired_snapshots_and_no_others(inline, tmp_path):
    store = Veduta(tmp_path / "store", "").store.location
    veduta, folder = Veduta(store, settings=Settings(keep_days=0)), tmp_path / "parts"
    own, other = veduta.meshes("own"), veduta.meshes("other")
    for seed in (0, 1):
        for collection in (own, other):
            index(collection, write_parts(folder, [seed]))
    veduta.schedules.add("often", collection="own", every=timedelta(seconds=1))

    def serve():
        wait_until(lambda: serve_schedule(veduta, "often"))
        return len(own.snapshots()), len(other.snapshots())

    before = serve()
    assert serve() == before and min(before) == 2
    tick = veduta.schedules.last_tick("often")
    yesterday = {"collected": tick.collected - timedelta(days=1)}
    veduta.schedules.record_tick("often", tick.model_copy(update=yesterday))
    assert serve() == (1, 2)
    assert own.thumbnail("part-0.obj") and other.restore(1)


def test_two_schedulers_without_a_broker_never_overlap(cli, start, tmp_path):
    store, inbox = tmp_path / "store", write_parts(tmp_path / "inbox", [0])
    cli("schedule", "add", "often", inbox, "--every", "2s", "--method", "silhouette", store=store)
    schedulers = [start("scheduler", "--store", store, "--jobs", 1) for _ in range(2)]
    veduta = Veduta(store)
    wait_until(lambda: veduta.status().items == 1)
    write_parts(inbox, [1])
    wait_until(lambda: veduta.status().items == 2)
    cli("schedule", "remove", "often", store=store)
    assert json.loads(cli("schedule", "list", "--json", store=store).stdout) == {"schedules": []}
    for scheduler in schedulers:
        scheduler.terminate()
    logs = [json.loads(line) for s in schedulers for line in s.communicate()[1].splitlines()]
    assert "run done" in [line["event"] for line in logs]
    runs = [run for run in veduta.status(runs=100).runs if run.state == "done"]
    assert [snapshot.items for snapshot in veduta.meshes().snapshots()] == [2, 1]
    assert all(older.updated <= newer.updated for newer, older in itertools.pairwise(runs))


def test_a_scheduler_feeds_workers_and_serves_metrics(cluster, start, source, clean):
    cluster.start_worker()
    veduta, (port,) = Veduta(), free_ports(1)
    veduta.schedules.add("hourly", source, every=timedelta(hours=1), method="silhouette")
    start("scheduler", "--metrics-port", port)
    wait_until(lambda: [run.state for run in veduta.status().runs] == ["done"])
    assert published(veduta.meshes()) == clean
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics") as reply:
        metrics = reply.read().decode()
    assert 'veduta_files{collection="meshes"} 24.0' in metrics
    assert 'veduta_workers{queue="bulk"} 1.0' in metrics
    assert 'veduta_last_run_ok{collection="meshes"} 1.0' in metrics
