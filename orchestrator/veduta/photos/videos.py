"""The video rounds: each clip's keyframes, and then each keyframe's features."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from veduta.photos.raw_pairs import by_stem
from veduta.pipeline.job import Item
from veduta.pipeline.run import Run, Work
from veduta.sources.listing import suffix_of
from veduta_schemas.mapping import FrameTask, Keyframe, PhotoFacts, PhotoRecipe, PhotoState
from veduta_schemas.photos import Description
from veduta_schemas.record import ID_LENGTH, shown
from veduta_workers.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from veduta_workers.photos.stages import FEATURES, KEYFRAMES
from veduta_workers.storage.keys import digest_of

_LIVE_PHOTO_S = 4.5
"""A shorter video beside a picture of its name is that picture's motion, and adds no view."""


class VideoRounds:
    """Replaces each video among the items by its keyframes, which are photos like any other."""

    def __init__(self, run: Run, recipe: PhotoRecipe, old: PhotoState, reuse: bool) -> None:
        """`recipe` is the feature stage's. `reuse` lets a tag edit keep the features in `old`."""
        self._run, self._recipe = run, recipe
        self._earlier = dict(zip(old.photos, old.keys, strict=True)) if reuse else {}
        self._known, self._known_times = old.videos, old.clip_times
        self.clip_times: dict[str, list[str]] = {}
        self.keyframes: dict[str, Keyframe] = {}
        """By origin."""
        self.videos: dict[str, PhotoFacts] = {}
        """By the key of their result."""
        self.clips: dict[str, list[str]] = {}
        """By a video's id, the keys of the results that hold its keyframes."""
        self.failures: list[str] = []

    def expand(self, items: Sequence[Item]) -> list[Item]:
        facts = self._read_videos(items)
        stills = dict(by_stem(items, IMAGE_SUFFIXES))
        live_photos = {
            item.id
            for stem, item in by_stem(items, VIDEO_SUFFIXES)
            if stem in stills and item.id in facts and _length_s(facts[item.id]) < _LIVE_PHOTO_S
        }
        videos = [item for item in items if item.id in facts and item.id not in live_photos]
        frames = list(self._find_keyframes(videos, facts))
        work = [self._work(origin, facts[video.id], first) for video, origin, first in frames]
        keys = self._run.compute(FEATURES, self._recipe, work, "Reading keyframes")
        failures = self._run.failures(keys)
        photos = [item for item in items if item.id not in facts]
        for (video, origin, _), key in zip(frames, keys, strict=True):
            paths = tuple(map(self.keyframes[origin].path_in, video.paths))
            if key in failures:
                self.failures.append(f"{shown(paths[0])} was left out: {failures[key]}")
                del self.keyframes[origin]
            else:
                id = digest_of(video.id, self.keyframes[origin].time)[:ID_LENGTH]
                photos.append(replace(video, key=key, paths=paths, id=id, origin=origin))
        return photos

    def _read_videos(self, items: Sequence[Item]) -> dict[str, PhotoFacts]:
        """Return the facts of those items that are videos, by id."""
        keys = [item.key for item in items if suffix_of(item.file.path) in VIDEO_SUFFIXES]
        new = [key for key in keys if key not in self._known]
        read = (result.record(PhotoFacts) for result in self._run.read_all(new))
        facts = self._known | dict(zip(new, read, strict=True))
        self.videos = {key: facts[key] for key in keys if facts[key].video}
        return {item.id: self.videos[item.key] for item in items if item.key in self.videos}

    def _find_keyframes(
        self, videos: Sequence[Item], facts: Mapping[str, PhotoFacts]
    ) -> Iterator[tuple[Item, str, bool]]:
        """Yield each keyframe's video and origin, and whether it is the video's first."""
        clips = [(v, clip) for v in videos if (own := facts[v.id].video) for clip in own.clips]
        work = [
            Work(digest_of(video.origin, params), params, file=video.file)
            for video, clip in clips
            for params in [clip.model_dump(mode="json")]
        ]
        keys = self._run.compute(KEYFRAMES, PhotoRecipe(), work, "Choosing keyframes")
        failures, counters = self._run.failures(keys), {v.id: itertools.count() for v in videos}
        for (video, clip), key in zip(clips, keys, strict=True):
            if key in failures:
                self.failures.append(
                    f"seconds {clip.start_s:.0f} to {clip.end_s:.0f} of {shown(video.paths[0])} "
                    f"were left out: {failures[key]}"
                )
                continue
            self.clips.setdefault(video.id, []).append(key)
            times = self._known_times.get(key) or sorted(self._run.read(key).arrays, key=float)
            self.clip_times[key] = times
            for time in times:
                origin = digest_of(video.origin[:ID_LENGTH], time)
                self.keyframes[origin] = Keyframe(video=video.id, time=time, clip=key)
                yield video, origin, next(counters[video.id]) == 0

    def _work(self, origin: str, video: PhotoFacts, is_first: bool) -> Work:
        """A video's one geotag says where it began, so only its first keyframe gets that."""
        frame = self.keyframes[origin]
        own = {
            "taken": video.taken and video.taken + timedelta(seconds=float(frame.time)),
            "geotag": video.geotag if is_first else None,
        }
        facts = video.model_copy(update=own).model_dump(
            mode="json", include=set(Description.model_fields)
        )
        facts |= {"camera": f"video {frame.video}", "time_s": float(frame.time)}
        earlier = key if (key := self._earlier.get(origin)) and self._run.is_done(key) else None
        task = FrameTask(clip=frame.clip, time=frame.time, facts=facts, earlier=earlier)
        needs = [frame.clip, *filter(None, [earlier])]
        return Work(digest_of(origin, facts), task.model_dump(mode="json"), needs)


def _length_s(facts: PhotoFacts) -> float:
    return facts.video.clips[-1].end_s if facts.video else 0
