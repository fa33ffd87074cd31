"""The video rounds: each clip's keyframes, and then each keyframe's features."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta

from veduta.pipeline.job import Item
from veduta.pipeline.run import Run, Work
from veduta.sources.listing import suffix_of
from veduta_schemas.mapping import FrameTask, Keyframe, PhotoFacts, PhotoRecipe, PhotoState
from veduta_schemas.photos import Description
from veduta_schemas.record import ID_LENGTH, shown
from veduta_workers.io.suffixes import VIDEO_SUFFIXES
from veduta_workers.photos.stages import FEATURES, KEYFRAMES
from veduta_workers.storage.keys import digest_of


class VideoRounds:
    """Replaces each video among the items by its keyframes, which are photos like any other."""

    def __init__(self, run: Run, recipe: PhotoRecipe, old: PhotoState, reuse: bool) -> None:
        """`recipe` is the feature stage's. `reuse` lets a tag edit keep the features in `old`."""
        self._run, self._recipe = run, recipe
        self._earlier = dict(zip(old.photos, old.keys, strict=True)) if reuse else {}
        self._times: dict[str, list[str]] = {}
        for frame in old.keyframes.values():
            self._times.setdefault(frame.clip, []).append(frame.time)
        self.keyframes: dict[str, Keyframe] = {}
        """By origin."""
        self.failures: list[str] = []

    def expand(self, items: Sequence[Item]) -> list[Item]:
        named = [item for item in items if suffix_of(item.file.path) in VIDEO_SUFFIXES]
        results = zip(named, self._run.read_all(item.key for item in named), strict=True)
        facts = {item.id: result.record(PhotoFacts) for item, result in results}
        videos = [item for item in named if facts[item.id].video]
        frames = list(self._find_keyframes(videos, facts))
        work = [self._work(origin, facts[video.id], first) for video, origin, first in frames]
        keys = self._run.compute(FEATURES, self._recipe, work, "Reading keyframes")
        failures, replaced = self._run.failures(keys), {video.id for video in videos}
        photos = [item for item in items if item.id not in replaced]
        for (video, origin, _), key in zip(frames, keys, strict=True):
            paths = tuple(map(self.keyframes[origin].path_in, video.paths))
            if key in failures:
                self.failures.append(f"{shown(paths[0])} was left out: {failures[key]}")
                del self.keyframes[origin]
            else:
                id = digest_of(video.id, self.keyframes[origin].time)[:ID_LENGTH]
                photos.append(replace(video, key=key, paths=paths, id=id, origin=origin))
        return photos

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
            for time in sorted(self._times.get(key) or self._run.read(key).arrays, key=float):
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
        facts["camera"] = f"video {frame.video}"
        earlier = key if (key := self._earlier.get(origin)) and self._run.is_done(key) else None
        task = FrameTask(clip=frame.clip, time=frame.time, facts=facts, earlier=earlier)
        needs = [frame.clip, *filter(None, [earlier])]
        return Work(digest_of(origin, facts), task.model_dump(mode="json"), needs)
