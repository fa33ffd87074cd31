"""One contract for both stores, and the formats kept in them."""

import gc
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
import urllib3
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from veduta_schemas.errors import (
    DamagedError,
    NotFoundError,
    RefusedError,
    UnavailableError,
    UsageError,
)
from veduta_schemas.snapshots import StoreIdentity
from veduta_schemas.sources import Source
from veduta_workers.storage import documents, open_store, packs, s3
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.ledger import Ledger, encode_ledger
from veduta_workers.storage.s3.transport import Transport


@pytest.fixture(params=["folder", "s3"])
def store(request, tmp_path):
    location = request.getfixturevalue("s3_store") if request.param == "s3" else str(tmp_path)
    return open_store(location, patience_s=10)


def test_an_object_reads_back_whole_and_in_ranges(store):
    store.put("a/b", b"first")
    store.put("a/b", b"0123456789")
    assert store.get("a/b") == b"0123456789"
    assert store.get("a/b", 2, 3) == b"234"
    assert store.get("a/b", 8, 100) == b"89"
    assert store.get("a/b", 50, 5) == b""
    assert store.stat("a/b").size == 10


def test_an_absent_object_is_not_a_fault(store):
    store.put("a/b", b"x")
    store.delete("a/b")
    store.delete("a/b")
    assert store.stat("a/b") is None
    assert list(store.list("nothing/")) == []
    with pytest.raises(NotFoundError):
        store.get("a/b")


def test_listing_shows_one_folder_across_pages(store, monkeypatch):
    monkeypatch.setattr(s3.store, "_PAGE", 3)
    inside = {f"a/{folder}/{i}" for folder in "xy" for i in range(4)}
    for key in inside | {"ab/c"}:
        store.put(key, b".")
    assert sorted(entry.key for entry in store.list("a/")) == sorted(inside)
    assert sorted(store.folders("a/")) == ["x", "y"]


def test_exactly_one_of_many_creators_wins(store):
    with ThreadPoolExecutor(4) as threads:
        won = list(threads.map(lambda i: store.create("once", b"%d" % i), range(4)))
    assert won.count(True) == 1
    assert store.get("once") == b"%d" % won.index(True)


def test_damage_to_one_result_spares_its_pack_mates(store):
    contents = {key: ("done", key.encode() * 50) for key in "abc"}
    locations = packs.write_pack(store, "pack", contents)
    assert packs.read_index(store, "pack") == locations
    data = bytearray(store.get("pack"))
    data[locations["b"].offset + 7] ^= 1
    store.put("pack", bytes(data))
    assert list(packs.read_all(store, [locations["c"], locations["a"]])) == [b"c" * 50, b"a" * 50]
    with pytest.raises(DamagedError):
        list(packs.read_all(store, locations.values()))


def test_wrong_keys_are_reported_at_once(s3_store, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "not-the-secret")
    with pytest.raises(UnavailableError, match="SignatureDoesNotMatch") as caught:
        open_store(s3_store, patience_s=1000).put("a", b"x")
    assert "not-the-secret" not in str(caught.value)


def test_a_service_that_ignores_conditions_is_not_relied_on(s3_store, monkeypatch):
    store = open_store(s3_store, patience_s=10)
    send = store._http.request
    monkeypatch.setattr(store._http, "request", lambda *a, headers, **k: send(*a, **k))
    with pytest.raises(UnavailableError, match="ignores If-None-Match"):
        store.create("a", b"x")


def test_another_scheme_is_not_taken_for_a_folder():
    with pytest.raises(UsageError):
        open_store("gs://bucket", patience_s=1)


def test_a_newer_format_is_refused_by_name():
    with pytest.raises(RefusedError, match="format 99"):
        documents.decode(documents.encode(StoreIdentity(format=99, id="x")), StoreIdentity, "key")


@given(st.data())
def test_any_change_to_a_document_is_noticed(data):
    encoded = bytearray(documents.encode(StoreIdentity(id="abcdef")))
    encoded[data.draw(st.integers(0, len(encoded) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DamagedError):
        documents.decode(bytes(encoded), StoreIdentity, "key")


@given(st.binary(min_size=1))
def test_any_path_survives_json(name):
    source = Source(location=name.decode(errors="surrogateescape"))
    assert Source.model_validate_json(source.model_dump_json()) == source


@given(
    arrays.arrays(
        st.sampled_from(["?", "u1", "i2", "u8", "f2", "f4", "f8"]),
        arrays.array_shapes(min_dims=0, min_side=0),
    )
)
def test_any_array_survives_a_bundle(array):
    decoded = Bundle.decode(Bundle.of(plain=array, turned=array.T).encode())
    np.testing.assert_array_equal(decoded["plain"], array, strict=True)
    np.testing.assert_array_equal(decoded["turned"], array.T, strict=True)


@given(st.dictionaries(st.uuids().map(lambda u: u.hex), st.binary(max_size=20)))
def test_a_ledger_finds_what_a_pack_holds(tmp_path, results):
    store = open_store(str(tmp_path), patience_s=1)
    locations = packs.write_pack(store, "pack", {k: ("done", v) for k, v in results.items()})
    ledger = Ledger(Bundle.decode(encode_ledger(locations).encode()))
    assert ledger.to_dict() == locations
    assert ledger.find("g" * 32) is None
    assert list(packs.read_all(store, map(ledger.find, results))) == list(results.values())


def test_a_slow_link_carries_an_object_that_takes_longer_than_the_timeout():
    received = []

    class Slow(BaseHTTPRequestHandler):
        def do_PUT(self):
            for _ in range(int(self.headers["Content-Length"]) // 2**20):
                received.append(len(self.rfile.read(2**20)))
                time.sleep(0.03)
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Slow) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        http = Transport(timeout=urllib3.Timeout(connect=0.7, read=30))
        reply = http.request("PUT", f"http://127.0.0.1:{server.server_port}/", body=bytes(2**26))
    assert (reply.status, sum(received)) == (200, 2**26)


def test_asking_for_an_absent_object_keeps_nothing_of_the_callers_alive(s3_store):
    store = open_store(s3_store, patience_s=30)

    def caller():
        segment = threading.Event()
        assert store.stat("absent") is None
        return weakref.ref(segment)

    gc.disable()
    try:
        assert caller()() is None
    finally:
        gc.enable()
