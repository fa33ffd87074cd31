"""Decoding video with FFmpeg, through PyAV. Frames are yielded one at a time."""

import hashlib
import io
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits
from veduta_workers.io.images.formats import video_demuxer
from veduta_workers.io.images.tags import Tags, checked_gps, parse_number, parse_time
from veduta_workers.io.junk import reject_junk

_ISO_6709 = re.compile(r"([+-]\d\d\.?\d*)([+-]\d\d\d\.?\d*)([+-][\d.]+)?")
_APPLE = "com.apple.quicktime."
_MAX_FRAME_S = 60
"""The longest mean time between frames. Work is planned by duration, so that needs a bound."""


@dataclass(frozen=True)
class VideoInfo:
    duration_s: float
    """The time of the last frame."""
    stream_digest: str
    """A hash of the compressed pictures, which an edit of the tags leaves unchanged."""
    tags: Tags


@dataclass(frozen=True)
class Frame:
    time_s: float
    """From the start of the file, as a player shows it, rounded to milliseconds."""
    _decoded: av.VideoFrame
    _pixel_aspect: float

    def pixels(self, format: str = "rgb24", max_side: float = math.inf) -> NDArray[np.uint8]:
        """Return the picture upright and with square pixels, as `rgb24` or `gray`."""
        size = self._decoded.width * self._pixel_aspect, self._decoded.height
        width, height = (max(round(side * min(max_side / max(size), 1)), 1) for side in size)
        scaled = self._decoded.reformat(width, height, format, interpolation="AREA", threads=1)
        quarter_turns = round(self._decoded.rotation / 90)
        return np.ascontiguousarray(np.rot90(scaled.to_ndarray(), quarter_turns), np.uint8)


def probe_video(data: bytes, limits: Limits) -> VideoInfo:
    """Read the whole container without decoding, or raise `InputError` with the cause."""
    with _opened(data, limits) as (container, stream):
        digest, unit_s = hashlib.sha256(), float(stream.time_base or 0)
        first, last, end, frames = math.inf, -math.inf, -math.inf, 0
        for packet in container.demux(stream):
            if packet.size and (stamp := _first(packet.pts, packet.dts)) is not None:
                digest.update(packet)
                frames += 1
                first, last = min(first, stamp), max(last, stamp)
                end = max(end, stamp + (packet.duration or 0))
        found_s, stated_s = max(end - first, 0) * unit_s, (stream.duration or 0) * unit_s
        if found_s < 0.9 * stated_s - 1:
            raise InputError(
                f"ends after {found_s:.0f} of its {stated_s:.0f} seconds; "
                "the copy may be incomplete"
            )
        duration_s = max(last * unit_s - _start_s(container), 0)
        if duration_s > _MAX_FRAME_S * max(frames, 1):
            raise InputError(
                f"spreads {frames:,} frames over {duration_s:,.0f} seconds; its times are damaged"
            )
        return VideoInfo(duration_s, digest.hexdigest(), _tags(container.metadata))


def read_frames(
    data: bytes, limits: Limits, start_s: float = 0, end_s: float = math.inf
) -> Iterator[Frame]:
    """Yield the frames from `start_s` up to but not including `end_s`, without damaged ones."""
    with _opened(data, limits) as (container, stream):
        origin_s, previous_s = _start_s(container), -math.inf
        aspect = float(stream.sample_aspect_ratio or 1)
        aspect = aspect if 0.25 <= aspect <= 4 else 1
        if start_s:  # Some containers land on the key frame after the time, so seek a little early.
            container.seek(round((origin_s + max(start_s - 2, 0)) * av.time_base))
        for decoded in _decode(container, stream):
            limits.check("max_pixels", decoded.width * decoded.height)
            time_s = round(1000 * ((decoded.time or 0) - origin_s)) / 1000
            if time_s >= end_s:
                return
            if time_s >= start_s and time_s > previous_s:
                previous_s = time_s
                yield Frame(time_s, decoded, aspect)


def _decode(
    container: av.container.InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
    for packet in container.demux(stream):
        try:
            frames = stream.decode(packet)
        except av.InvalidDataError:
            continue
        yield from (frame for frame in frames if frame.pts is not None and not frame.is_corrupt)


@contextmanager
def _opened(
    data: bytes, limits: Limits
) -> Iterator[tuple[av.container.InputContainer, av.VideoStream]]:
    """The demuxer is named, since FFmpeg's own guess would follow playlists to files and URLs."""
    reject_junk(data)
    if not (demuxer := video_demuxer(data)):
        raise InputError("is not an MP4, MOV, MKV, WebM, AVI, MPEG, FLV or WMV video")
    try:
        with av.open(io.BytesIO(data), "r", demuxer) as container:
            stream = container.streams.best("video")
            if not isinstance(stream, av.VideoStream) or stream.cctx is None:
                raise InputError("holds no video stream that can be decoded")
            limits.check("max_pixels", stream.cctx.width * stream.cctx.height)
            stream.cctx.thread_count = 1
            yield container, stream
    except av.FFmpegError as error:
        raise InputError(
            f"is a damaged, incomplete or unsupported video ({error.strerror})"
        ) from error


def _start_s(container: av.container.InputContainer) -> float:
    return (container.start_time or 0) / av.time_base


def _first(*values: int | None) -> int | None:
    return next((value for value in values if value is not None), None)


def _tags(metadata: Mapping[str, str]) -> Tags:
    """Apple gives the local time. Others give only UTC."""

    def text(*names: str) -> str | None:
        return next(filter(None, (known.get(name, "").strip() for name in names)), None)

    # PyAV keeps bytes that are not UTF-8 as surrogates, which no record can hold.
    known = {
        name.removeprefix(_APPLE).lower(): value.encode(errors="replace").decode()
        for name, value in metadata.items()
    }
    place = _ISO_6709.match(text("location.iso6709", "location") or "")
    return Tags(
        gps=checked_gps(*map(parse_number, place.groups())) if place else None,
        taken=parse_time(text("creationdate", "creation_time")),
        credit=text("artist", "author", "copyright"),
        caption=text("description", "title"),
    )
