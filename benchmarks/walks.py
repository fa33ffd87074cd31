"""Generated videos of a walk round the demo's clock tower."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from veduta.demo.scene import Scene, Shot

Pixels = NDArray[np.uint8]


def shot_at(bearing_deg: float, size: tuple[int, int], shake_deg: float = 0) -> Shot:
    """Return a camera 23 m from the tower that faces it."""
    bearing = np.radians(215 + bearing_deg)
    center = np.array([23 * np.cos(bearing), 23 * np.sin(bearing), 1.6])
    ahead = np.array([0, 0, 7 + 23 * np.radians(shake_deg)]) - center
    right = np.cross(ahead, [0, 0, 1])
    rotation = np.array([right, np.cross(ahead, right), ahead])
    rotation /= np.linalg.norm(rotation, axis=1, keepdims=True)
    return Shot(rotation, center, 0.8 * max(size), size)


def walk_shot(frame: int, frames: int, arc_deg: float, size: tuple[int, int]) -> Shot:
    """Return one camera of a walk at an even pace, in a hand that shakes."""
    return shot_at(arc_deg * frame / (frames - 1), size, 0.3 * np.sin(frame / 2.4))


def walk(scene: Scene, frames: int, arc_deg: float, size: tuple[int, int]) -> Iterator[Pixels]:
    return (scene.picture(walk_shot(frame, frames, arc_deg, size)) for frame in range(frames))


def write_video(
    path: Path,
    frames: Iterable[Pixels],
    rate: int,
    *,
    codec: str = "libx264",
    rotation_deg: int = 0,
    metadata: dict[str, str] | None = None,
    options: dict[str, str] | None = None,
) -> Path:
    """A player turns the frames anticlockwise by `rotation_deg`. `options` are the muxer's."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w", container_options=options) as container:
        container.metadata.update(metadata or {})
        quality = {"crf": "20", "preset": "veryfast"} if codec == "libx264" else {}
        stream = container.add_stream(codec, rate, quality)
        stream.cctx.thread_count, stream.cctx.gop_size = 1, rate
        if rotation_deg:
            stream.set_display_rotation(rotation_deg)
        for number, rgb in enumerate(frames):
            if number == 0:
                stream.cctx.height, stream.cctx.width = rgb.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb))))
        container.mux(stream.encode())
    return path
