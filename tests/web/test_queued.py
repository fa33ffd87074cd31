"""Queued queries over HTTP, through a real broker and worker."""

import time

import pytest
import redis
from fastapi.testclient import TestClient

from deploy import cluster
from veduta import Veduta
from veduta.web.app import create_app


def test_queries_wait_in_the_queue_until_a_worker_answers(world, valkey, tmp_path):
    redis.Redis.from_url(valkey.url).flushall()
    app = create_app(Veduta(world.store, valkey.url))
    headers = {"Authorization": f"Bearer {app.state.token}"}
    api = TestClient(app, base_url="http://localhost/api/v1/queue/", headers=headers)
    sent = [
        api.post("meshes/meshes/search", files={"images": world.teapot}),
        api.post("photos/photos/locate", files={"image": world.visitor_jpeg}),
        api.post("meshes/meshes/search", files={"images": ("a.png", b"junk")}),
        api.post(
            "meshes/meshes/identify", files={"images": world.teapot}, data={"taps": "0.5,0.55"}
        ),
    ]
    assert {reply.status_code for reply in sent} == {202}
    tickets = [reply.json()["id"] for reply in sent]
    assert api.get(tickets[0]).json()["state"] == "waiting"
    assert api.get(f"search-{'0' * 32}").status_code == 404

    environment = {"VEDUTA_STORE": str(world.store), "VEDUTA_BROKER": valkey.url}
    with cluster.worker(environment, tmp_path / "log", "--queues", "query", "--jobs", "1"):
        while any(api.get(ticket).json()["state"] == "waiting" for ticket in tickets):
            time.sleep(0.2)
    search, locate, junk, identified = (api.get(ticket).json() for ticket in tickets)
    assert search["result"]["results"][0]["path"].endswith("teapot.stl")
    direct = api.post(
        "../meshes/meshes/identify", files={"images": world.teapot}, data={"taps": "0.5,0.55"}
    )
    # A kernel that was just compiled may round differently from one that was loaded from the cache.
    queued, here = identified["result"]["results"][0], direct.json()["results"][0]
    assert (queued["id"], queued["found"], queued["box"]) == (here["id"], True, here["box"])
    assert queued["probability"] == pytest.approx(here["probability"], abs=0.05)
    assert here["found"] and here["path"].endswith("teapot.stl")
    assert locate["result"]["site"] == world.site.id
    assert (junk["state"], junk["error"]["code"]) == ("failed", "bad_input")
