"""From a video to photos. A long video is divided into clips, each of which is one task."""

from collections.abc import Callable, Iterator

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import Clip, PhotoFacts, VideoFacts
from veduta_workers.io.images import encode_jpeg
from veduta_workers.io.images.sidecars import Sidecars, with_sidecars
from veduta_workers.io.video import Frame, probe_video, read_frames
from veduta_workers.photos.features.extraction import descriptive_facts, with_facts
from veduta_workers.photos.features.keyframes import (
    TRACKING_SIDE,
    measure_frames,
    select_keyframes,
)
from veduta_workers.storage.bundle import Bundle

_QUALITY = 92
_CLIP_S = 60
"""The length of a clip in Full HD or less. Larger frames make shorter clips."""
_FULL_HD_PIXELS = 1920 * 1080
_MAX_KEYFRAMES_PER_MINUTE = 100


def describe_video(
    data: bytes, sidecars: Sidecars, limits: Limits, describe: Callable[[bytes], Bundle]
) -> Bundle:
    """Return what `describe` makes of the first frame, with the video's tags and `VideoFacts`."""
    info = probe_video(data, limits)
    if (first := next(read_frames(data, limits), None)) is None:
        raise InputError("holds no frame that can be decoded")
    result = describe(encode_jpeg(first.pixels(), _QUALITY))
    width, height = result.record(PhotoFacts).size
    clips = plan_clips(info.duration_s, width * height)
    video = VideoFacts(stream_digest=info.stream_digest, clips=clips)
    return with_facts(
        result, descriptive_facts(with_sidecars(info.tags, sidecars)) | {"video": video}
    )


def plan_clips(duration_s: float, pixels: int) -> list[Clip]:
    """A video shorter than a minute may have as many keyframes as one of a minute."""
    count = max(round(duration_s / _CLIP_S * max(pixels / _FULL_HD_PIXELS, 1)), 1)
    keyframes = max(int(_MAX_KEYFRAMES_PER_MINUTE * max(duration_s / 60, 1) / count), 1)
    length_s = (duration_s + 0.5) / count
    return [
        Clip(start_s=i * length_s, end_s=(i + 1) * length_s, max_keyframes=keyframes)
        for i in range(count)
    ]


def extract_keyframes(data: bytes, clip: Clip, limits: Limits) -> Bundle:
    """Return the keyframes as JPEGs, each named by its time in seconds.

    The clip is decoded twice, so that only one decoded frame is held at a time.
    """

    def frames() -> Iterator[Frame]:
        return read_frames(data, limits, clip.start_s, clip.end_s)

    measures = measure_frames(frame.pixels("gray", TRACKING_SIDE) for frame in frames())
    chosen = set(select_keyframes(*measures, clip.max_keyframes))
    jpegs = {
        f"{frame.time_s:.3f}".rstrip("0").rstrip("."): encode_jpeg(frame.pixels(), _QUALITY)
        for index, frame in enumerate(frames())
        if index in chosen
    }
    return Bundle.of(None, **jpegs)
