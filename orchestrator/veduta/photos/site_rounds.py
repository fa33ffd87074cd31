"""The rounds that solve sites. A large one is solved in parts first, each as a task."""

from collections.abc import Mapping, Sequence

from veduta.photos.grouping import Situation
from veduta.pipeline.run import Run, Work
from veduta_schemas.mapping import SiteTask
from veduta_workers.photos.matching.partition import partition
from veduta_workers.photos.stages import SITES
from veduta_workers.storage.keys import digest_of

MAX_WHOLE_PHOTOS = 300
"""A larger group is divided."""
MAX_PART_PHOTOS = 200


def solve_site_tasks(run: Run, tasks: Sequence[SiteTask], now: Situation) -> list[str]:
    """Return the key of each task's result, or else that of a part of it that failed."""
    matches = {now.pair_keys[pair]: count for pair, count in now.matches.items()}
    divided = [_parts(task, matches) for task in tasks]
    # Small sites go in the first round too, so that they keep the workers busy.
    first = [one for task, parts in zip(tasks, divided, strict=True) for one in parts or [task]]
    keys = iter(run.compute(SITES, run.recipe, list(map(_work, first)), "Solving sites"))
    results, merges = [], {}
    for index, (task, parts) in enumerate(zip(tasks, divided, strict=True)):
        own = [next(keys) for _ in parts or [task]]
        results.append(min(own, key=run.is_done))
        if parts and run.is_done(results[-1]):
            merges[index] = _work(task.model_copy(update={"parts": own}))
    merged = run.compute(SITES, run.recipe, list(merges.values()), "Merging large sites")
    for index, key in zip(merges, merged, strict=True):
        results[index] = key
    return results


def _parts(task: SiteTask, matches: Mapping[str, int]) -> list[SiteTask]:
    """Return nothing for a task that is best done whole."""
    if not task.from_scratch or len(task.photos) <= MAX_WHOLE_PHOTOS:
        return []
    photos, parts = list(task.photos.items()), []
    later: list[list[tuple[int, str]]] = [[] for _ in photos]
    for a, b, key in task.pairs:
        later[a].append((b, key))
    counts = {(a, b): matches[key] for a, b, key in task.pairs}
    for members in sorted(partition(counts, len(photos), MAX_PART_PHOTOS), key=len, reverse=True):
        local = {photo: index for index, photo in enumerate(members)}
        pairs = [(local[a], local[b], key) for a in members for b, key in later[a] if b in local]
        parts.append(SiteTask(photos=dict(photos[photo] for photo in members), pairs=pairs))
    return parts


def _work(task: SiteTask) -> Work:
    params = task.model_dump(mode="json")
    earlier = [site.key for site in task.earlier if task.may_keep]
    needs = [*task.photos.values(), *(key for _, _, key in task.pairs), *earlier, *task.parts]
    return Work(digest_of(params), params, needs)
