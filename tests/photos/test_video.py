"""Video as a source: which frames are chosen, and that they then behave as photos."""

import io
import shutil
import tracemalloc
from datetime import datetime, timedelta
from itertools import count

import cv2
import numpy as np
import pycolmap
import pytest
from PIL import Image

from benchmarks.pose_scores import pair_error_deg
from benchmarks.walks import walk, walk_shot, write_video
from photos.album import scene
from veduta import Veduta
from veduta.web.pictures import photo_jpeg
from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import Clip
from veduta_workers.io.video import probe_video, read_frames
from veduta_workers.photos.features import video
from veduta_workers.photos.features.keyframes import measure_frames, select_keyframes
from veduta_workers.photos.features.sift import RootSift
from veduta_workers.photos.sites.catalogue import Catalogue

FRAMES, RATE, ARC_DEG, SIZE = 40, 10, 30, (512, 288)
WALL = cv2.resize(
    np.random.default_rng(0).integers(256, size=(30, 300, 3), dtype=np.uint8), None, fx=8, fy=8
)
TAGS = {"creation_time": "2024-05-01T10:00:00Z", "location": "+47.0000+008.0000/"}


def pan(offsets):
    return [np.ascontiguousarray(WALL[:, offset : offset + 320]) for offset in offsets]


def chosen(frames, limit=120):
    return select_keyframes(*measure_frames(frame[..., 0].copy() for frame in frames), limit)


def test_keyframes_follow_the_distance_moved_and_not_the_time():
    slow, fast = chosen(pan(range(200))), chosen(pan(range(0, 200, 4)))
    assert len(slow) == pytest.approx(len(fast), abs=1)
    assert len(slow) == pytest.approx(200 / (0.04 * 320), abs=2)
    assert len(chosen(pan([0, 3, 1, 4] * 50))) == 1
    assert len(chosen(pan(range(0, 2000, 200)))) == 10
    assert len(chosen(pan(range(0, 2000, 10)), limit=20)) == 20


def test_blurred_frames_are_passed_over():
    frames = [f if i % 3 == 0 else cv2.blur(f, (7, 1)) for i, f in enumerate(pan(range(0, 182, 2)))]
    assert {index % 3 for index in chosen(frames)} == {0}


@pytest.mark.parametrize("pixels", [640 * 360, 3840 * 2160])
def test_a_minute_has_fewer_keyframes_than_150_photos(pixels):
    clips = video.plan_clips(60, pixels)
    assert sum(clip.max_keyframes for clip in clips) <= 100
    assert [clip.start_s for clip in clips] == [0, *(clip.end_s for clip in clips[:-1])]


@pytest.mark.parametrize("degrees", [90, -90, 180])
def test_a_frame_is_turned_as_opencvs_player_turns_it(tmp_path, degrees):
    path = write_video(tmp_path / "a.mov", pan(range(3)), RATE, rotation_deg=degrees)
    ours = next(read_frames(path.read_bytes(), Limits())).pixels()
    theirs = cv2.VideoCapture(str(path)).read()[1][..., ::-1]
    assert ours.shape == ((240, 320, 3) if degrees == 180 else (320, 240, 3))
    assert np.abs(ours - theirs.astype(int)).mean() < 8


@pytest.mark.parametrize(
    ("name", "codec"),
    [("a.mp4", "libx264"), ("a.mkv", "libx264"), ("a.mts", "libx264"), ("a.avi", "mpeg4")],
)
def test_clips_share_out_every_frame_once(tmp_path, name, codec):
    data = write_video(tmp_path / name, pan(range(60)), RATE, codec=codec).read_bytes()
    assert probe_video(data, Limits()).duration_s == pytest.approx(5.9)
    spans = [(0, 3.35), (3.35, 5), (5, 9)]
    times = [frame.time_s for span in spans for frame in read_frames(data, Limits(), *span)]
    assert times == pytest.approx(np.arange(60) / RATE)


def test_the_first_frame_is_at_zero_and_not_at_minus_zero(tmp_path):
    data = write_video(tmp_path / "a.mts", pan(range(9)), 30).read_bytes()
    assert f"{next(read_frames(data, Limits())).time_s:g}" == "0"


def test_tags_that_are_not_utf_8_can_be_stored(tmp_path):
    path = write_video(tmp_path / "a.avi", pan([0]), 1, codec="mpeg4", metadata={"artist": "Rene"})
    data = path.read_bytes().replace(b"Rene", "René".encode("latin-1"))
    assert probe_video(data, Limits()).tags.credit.encode() == b"Ren?"


def test_a_damaged_time_does_not_plan_years_of_clips(tmp_path):
    data = bytearray(write_video(tmp_path / "a.mp4", pan(range(3)), RATE).read_bytes())
    timescale = data.rindex(b"mdhd") + 16
    data[timescale : timescale + 4] = (1).to_bytes(4)
    with pytest.raises(InputError, match="times are damaged"):
        probe_video(bytes(data), Limits())


def test_a_keyframe_that_failed_is_tried_again(inline, tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", pan(range(0, 30, 3)), RATE)
    photos, extract, calls = Veduta(tmp_path / "store").photos(), RootSift.extract, count()
    with monkeypatch.context() as patch:
        patch.setattr(RootSift, "extract", lambda *a: None if next(calls) == 2 else extract(*a))
        assert photos.ingest(path).incomplete
    before = len(photos.snapshot().opened(Catalogue).state.keyframes)
    assert not photos.ingest(retry_failed=True).incomplete
    assert len(photos.snapshot().opened(Catalogue).state.keyframes) == before + 1


def test_frames_are_not_held_in_memory(tmp_path):
    data = write_video(tmp_path / "a.mp4", pan(np.arange(300) // 10), 30).read_bytes()
    tracemalloc.start()
    video.extract_keyframes(data, Clip(start_s=0, end_s=60, max_keyframes=120), Limits())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 * 320 * 240 * 3


@pytest.fixture(scope="module")
def ingested(inline, tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    frames = walk(scene(0), FRAMES, ARC_DEG, SIZE)
    path = write_video(folder / "walk.mp4", frames, RATE, metadata=TAGS)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(video, "_CLIP_S", 2)
        assert Veduta(folder / "store").photos().ingest(path).warnings == []
    return folder


@pytest.fixture
def photos(ingested, tmp_path):
    return Veduta(shutil.copytree(ingested / "store", tmp_path / "store")).photos()


def in_order(photos):
    return sorted(photos.site().photos, key=lambda frame: frame.time_s)


def test_each_keyframe_is_posed_where_the_camera_was_at_its_time(photos, ingested):
    first, *frames = in_order(photos)
    assert 5 < len(frames) < FRAMES / 2
    assert photos.sites().unplaced == []
    for frame in frames:
        assert frame.path == f"{ingested}/walk.mp4#t={frame.time_s:g}"
        assert frame.taken == datetime(2024, 5, 1, 10) + timedelta(seconds=frame.time_s)
        assert frame.geotag is None
    assert photos.site().position.latitude == 47
    pair = first, frames[-1]
    true = [walk_shot(round(one.time_s * RATE), FRAMES, ARC_DEG, SIZE) for one in pair]
    poses = ([(np.array(c.rotation), np.array(c.center)) for c in both] for both in (pair, true))
    assert pair_error_deg(*poses) < 2
    assert not photos.ingest().published


def test_frames_are_exported_and_shown_at_full_size(photos, tmp_path):
    frame = in_order(photos)[2]
    shown = np.array(Image.open(io.BytesIO(photo_jpeg(photos, frame.id, 2048))), int)
    true = scene(0).picture(walk_shot(round(frame.time_s * RATE), FRAMES, ARC_DEG, SIZE))
    assert np.abs(shown - true).mean() < 6
    model = pycolmap.Reconstruction(photos.export(None, "colmap", tmp_path / "model"))
    sizes = [Image.open(tmp_path / "model/images" / i.name).size for i in model.images.values()]
    assert sizes == [SIZE] * len(in_order(photos))


def test_frames_keep_their_ids_through_a_move_a_sidecar_and_an_emptied_inbox(
    photos, ingested, tmp_path, monkeypatch
):
    first, *rest = in_order(photos)
    photos.exclude(f"walk.mp4#t={first.time_s:g}")
    monkeypatch.setattr(video, "_CLIP_S", 2)
    (inbox := tmp_path / "inbox").mkdir()
    shutil.copy(ingested / "walk.mp4", inbox / "tower.mp4")
    photos.ingest(inbox, keep_missing=True)
    photos.remove_sources(ingested / "walk.mp4")
    (inbox / "tower.mp4.json").write_text('{"geoData": {}, "description": "Round the tower"}')
    extract, calls = RootSift.extract, []
    monkeypatch.setattr(RootSift, "extract", lambda *a: calls.append(a) or extract(*a))
    photos.ingest()
    assert len(calls) == 1
    shutil.rmtree(inbox), inbox.mkdir()
    snapshot = photos.snapshot()
    clip = next(iter(snapshot.opened(Catalogue).state.keyframes.values())).clip
    photos.workspace.store.delete(snapshot.ledger.to_dict()[clip].pack)
    assert photos.ingest(rebuild=True).warnings == []
    assert [(f.id, f.caption) for f in in_order(photos)] == [
        (f.id, "Round the tower") for f in rest
    ]
    assert Image.open(io.BytesIO(photos.source(rest[0].id))).size == SIZE


def test_a_live_photo_is_one_photo_and_an_undated_video_keeps_its_order(inline, tmp_path):
    for name, frames in {"live": range(0, 90, 3), "long": [500] * 50 + [520, 540]}.items():
        write_video(tmp_path / "roll" / f"{name}.mov", pan(frames), RATE)
        Image.fromarray(pan([1500 + len(frames) * 9])[0]).save(tmp_path / "roll" / f"{name}.jpg")
    photos = Veduta(tmp_path / "store").photos()
    photos.ingest(tmp_path / "roll")
    state = photos.snapshot().opened(Catalogue).state
    assert len(state.photos) - len(state.keyframes) == 2
    frames = sorted((state.photos[origin] for origin in state.keyframes), key=lambda f: f.clock_s)
    assert len({frame.camera for frame in frames}) == 1
    assert [frame.time_s for frame in frames][1:] == [5, 5.1]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("no index", "damaged"),
        ("cut", "ends after"),
        ("playlist", "not an MP4"),
        ("empty", "empty"),
    ],
)
def test_an_unreadable_video_named_as_a_source_is_an_error(inline, tmp_path, fault, cause):
    options = {"movflags": "faststart"} if fault == "cut" else None
    path = write_video(tmp_path / "a.mp4", pan(range(0, 600, 10)), RATE, options=options)
    half = path.read_bytes()[: path.stat().st_size // 2]
    path.write_bytes(
        {"playlist": b"ffconcat version 1.0\nfile b.mp4\n", "empty": b""}.get(fault, half)
    )
    photos = Veduta(tmp_path / "store").photos()
    with pytest.raises(InputError, match=f"a.mp4: .*{cause}"):
        photos.ingest(path)
    assert photos.annotation_store.read().sources == []
    assert Veduta(tmp_path / "store").status().collections == []
