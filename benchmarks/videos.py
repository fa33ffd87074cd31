"""Videos as sources: the paths found in real ones, and the cost of a minute against 150 photos."""

from pathlib import Path

import numpy as np

from benchmarks.photo_runs import Ingested, emptied, ingest
from benchmarks.pose_scores import pair_error_deg
from benchmarks.table import Row, main
from benchmarks.walks import shot_at, walk, walk_shot, write_video
from veduta.demo.scene import Scene
from veduta_schemas.photos import Photo

SECONDS, RATE, ARC_DEG, SIZE, PHOTOS = 60, 30, 200, (640, 360), 150


def measure(data: Path, work: Path) -> list[Row]:
    rows = [real_video(path, work) for path in sorted((data / "videos").glob("*.mp4"))]
    return rows + generated_video(work)


def real_video(path: Path, work: Path) -> Row:
    """A path is smooth if the camera's speed and its direction of travel change gradually."""
    found = ingest(path, emptied(work / "video-store"))
    frames = in_order(found)
    moves = np.diff([frame.center for frame in frames], axis=0)
    lengths = np.linalg.norm(moves, axis=1)
    speeds = lengths / np.diff([frame.time_s for frame in frames])
    cosines = (moves[1:] * moves[:-1]).sum(axis=1) / (lengths[1:] * lengths[:-1])
    turns = np.degrees(np.arccos(cosines.clip(-1, 1)))
    return Row(
        path.name,
        f"{summary(found)}; top speed {speeds.max() / np.median(speeds):.1f} times the median; "
        f"turns of a median {np.median(turns):.0f}°, at most {turns.max():.0f}°",
    )


def generated_video(work: Path) -> list[Row]:
    """The photos are of the same walk, at the same size and with no tags."""
    video, folder, scene = work / "walk.mp4", work / "walk-photos", Scene()
    if not folder.exists():
        write_video(video, walk(scene, SECONDS * RATE, ARC_DEG, SIZE), RATE)
        folder.mkdir()
        for number, bearing in enumerate(np.linspace(0, ARC_DEG, PHOTOS)):
            jpeg = scene.jpeg(shot_at(bearing, SIZE), exif=False)
            (folder / f"{number:03}.jpg").write_bytes(jpeg)
    ours, peer = (ingest(source, emptied(work / "video-store")) for source in (video, folder))
    first, *frames = in_order(ours)
    errors = [pair_error_deg(poses(first, frame), true_poses(first, frame)) for frame in frames]
    name = f"{SECONDS} s at {RATE} frames a second"
    return [
        Row(f"{name}: result", f"{summary(ours)}; a median {np.median(errors):.2f}° off"),
        Row(
            f"{name}: CPU time",
            f"{ours.cpu_s:.0f} s",
            f"{PHOTOS} photos: {peer.cpu_s:.0f} s",
            f"{ours.cpu_s / peer.cpu_s:.2f}",
        ),
        Row(
            f"{name}: peak memory",
            f"{ours.peak_mb:.0f} MB",
            f"{PHOTOS} photos: {peer.peak_mb:.0f} MB",
            f"{ours.peak_mb / peer.peak_mb:.2f}",
        ),
    ]


def in_order(found: Ingested) -> list[Photo]:
    return sorted(found.sites[0].photos, key=lambda frame: frame.time_s)


def summary(found: Ingested) -> str:
    posed = len(found.sites[0].photos)
    return f"{len(found.sites)} site, {posed} keyframes posed and {found.unplaced} not"


def poses(*frames: Photo) -> tuple:
    return tuple((np.array(frame.rotation), np.array(frame.center)) for frame in frames)


def true_poses(*frames: Photo) -> tuple:
    shots = (walk_shot(round(f.time_s * RATE), SECONDS * RATE, ARC_DEG, SIZE) for f in frames)
    return tuple((shot.rotation, shot.center) for shot in shots)


if __name__ == "__main__":
    main(measure, __doc__)
