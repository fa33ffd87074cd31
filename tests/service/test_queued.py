"""Queries through a real broker and real workers."""

import base64
import json
import re
import signal
import subprocess
import sys
from pathlib import Path

import celery
import cv2
import numpy as np
import psutil
import pytest
import redis

from pipeline.parts import index, part, wait_until, write, write_parts
from veduta import Veduta
from veduta_schemas.errors import InputError, NotFoundError, UnavailableError, UsageError
from veduta_schemas.queued import MAX_REQUEST_BYTES
from veduta_workers.storage import uploads

DOC = Path(__file__).parents[2] / "docs" / "queued-queries.md"


def picture_of(meshes, name):
    return meshes.picture(name, meshes.views(name)[0].rotation)


@pytest.fixture
def served(cluster, tmp_path):
    """Six parts, indexed without the broker."""
    meshes = Veduta(broker="").meshes()
    index(meshes, write_parts(tmp_path / "parts", range(6)))
    return meshes


def test_a_query_worker_answers_as_the_collection_does(cluster, served, cli, tmp_path):
    queue, picture = Veduta().queue, tmp_path / "query.png"
    picture.write_bytes(picture_of(served, "part-3.obj"))
    early = cli("search", picture, "--no-wait").stdout.strip()
    assert not queue.ticket(early).ready()
    assert "not been answered" in cli("fetch", early, "--timeout", 0, status=1).stderr
    cluster.start_worker("query")

    expected = served.search(picture)
    assert expected.results[0].path.endswith("part-3.obj")
    assert json.loads(cli("fetch", early, "--json").stdout) == expected.model_dump(mode="json")
    assert queue.search(picture).result() == expected
    mesh = tmp_path / "parts" / "part-1.obj"
    assert queue.search(mesh=mesh, k=2).result() == served.search(mesh=mesh, k=2)

    # Too large for a message, so it goes through the store.
    padded = picture.read_bytes() + bytes(2**21)
    assert queue.search(padded).result() == expected
    assert len(list(served.workspace.store.list("uploads/"))) == 1

    blank = cv2.imencode(".png", np.full((64, 64), 255, np.uint8))[1].tobytes()
    with pytest.raises(InputError, match="picture 1: shows no object"):
        queue.search(blank).result()
    with pytest.raises(NotFoundError, match="no collection named photos"):
        queue.locate(picture).result()
    with pytest.raises(NotFoundError, match="kept for a day"):
        queue.ticket("search-" + "0" * 32).result()

    lines = [{"images": [str(picture)]}, {"images": ["absent.png"]}, {"like": "part-0.obj"}]
    batch = write(tmp_path / "batch.jsonl", "\n".join(map(json.dumps, lines)))
    here, queued = (cli("search", "--batch", batch, *more, status=3) for more in ([], ["--queue"]))
    assert here.stdout == queued.stdout and len(here.stdout.splitlines()) == 3

    write_parts(tmp_path / "parts", [6])
    index(served)
    newer = queue.search(picture_of(served, "part-6.obj")).result()
    assert (newer.snapshot, newer.results[0].path[-10:]) == ("meshes@2", "part-6.obj")
    lifetimes = [
        redis.Redis.from_url(cluster.broker).ttl(key)
        for key in redis.Redis.from_url(cluster.broker).keys("celery-task-meta-*")
    ]
    assert lifetimes and all(0 < seconds <= uploads.KEEP_S for seconds in lifetimes)


def test_a_client_with_only_celery_gets_results_and_typed_errors(cluster, served, tmp_path):
    cluster.start_worker("query")
    (tmp_path / "photo.jpg").write_bytes(picture_of(served, "part-2.obj"))
    example = re.search(r"```python\n(import base64.*?)```", DOC.read_text(), re.DOTALL)[1]
    example += "\nimport sys; assert not any(m.startswith('veduta') for m in sys.modules)"
    printed = subprocess.check_output([sys.executable, "-c", example], cwd=tmp_path, text=True)
    assert "meshes@1" in printed and "part-2.obj" in printed.splitlines()[1]

    app = celery.Celery(broker=cluster.broker, backend=cluster.broker, set_as_current=False)

    def ask(request, **options):
        sent = app.send_task("veduta.v1.search", [request], queue="veduta.query", **options)
        return sent.get(timeout=60)

    inline = {"data": base64.b64encode((tmp_path / "photo.jpg").read_bytes()).decode()}
    assert ask({"images": [inline]}, task_id="again") == ask({"images": [inline]}, task_id="again")
    for request, code, cause in [
        (None, "usage", "object"),
        ({}, "usage", "give a picture"),
        ({"images": [{"path": str(tmp_path / "photo.jpg")}]}, "usage", "images: 0: path"),
        ({"images": [{"upload": "../collections/meshes/snapshots/1"}]}, "usage", "upload"),
        ({"images": [{"upload": "a" * 32}]}, "not_found", "no upload"),
        ({"images": [{"data": "bm90IGEgcGljdHVyZQ=="}]}, "bad_input", "picture 1"),
        ({"images": [{"data": "A" * MAX_REQUEST_BYTES}]}, "too_large", "uploads"),
        ({"images": [inline], "collection": "../other"}, "usage", "collection"),
        ({"like": str(write(tmp_path / "outside.obj", part(1)))}, "not_found", "no model"),
        ({"text": "a chair", "method": "appearance"}, "usage", "silhouettes only"),
    ]:
        reply = ask(request)
        assert (reply["result"], reply["error"]["code"]) == (None, code)
        assert cause in reply["error"]["message"]


def test_a_lost_query_is_sent_again_and_a_dead_process_is_replaced(cluster, served):
    picture = picture_of(served, "part-4.obj")
    ticket = Veduta().queue.search(picture)
    redis.Redis.from_url(cluster.broker).flushall()
    worker = cluster.start_worker("query")
    assert ticket.result(60) == served.search(picture)

    (child,) = psutil.Process(worker.pid).children()[0].children()
    child.send_signal(signal.SIGKILL)
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)
    assert Veduta().queue.search(picture).result(60) == served.search(picture)


def test_a_query_says_what_is_missing(cluster, monkeypatch):
    with pytest.raises(UsageError, match="VEDUTA_BROKER"):
        Veduta(broker="").queue.search(text="a chair")
    with pytest.raises(UnavailableError, match="is unavailable"):
        Veduta(broker="redis://127.0.0.1:9").queue.search(text="a chair")
    monkeypatch.setenv("VEDUTA_PATIENCE_S", "0.1")
    with pytest.raises(UnavailableError, match="start `veduta worker`"):
        Veduta().queue.search(text="a chair").result()
