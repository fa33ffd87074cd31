"""One rendered site of 3,000 photos, beside 300 of them."""

import resource
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

from benchmarks.photo_runs import Ingested, emptied
from benchmarks.pose_scores import Pose, auc
from benchmarks.table import Row, main
from veduta import Veduta
from veduta.demo.scene import Scene
from veduta_schemas.work import Batch, Outcome
from veduta_workers.execution.worker_process import WorkerProcess

_COUNTS = (300, 3000)
_SIZE = (480, 360)


@dataclass(frozen=True)
class _Run:
    ingested: Ingested
    batches_s: dict[str, list[float]]
    """By stage, each batch's CPU time. A long task is a batch of its own."""
    auc: float


def measure(data: Path, work: Path) -> list[Row]:
    _run(work / "large-site", 8)  # Compiles the kernels.
    small, large = (_run(work / "large-site", count) for count in _COUNTS)
    each = [run.ingested.cpu_s / count for run, count in zip((small, large), _COUNTS, strict=True)]
    longest = max(map(max, large.batches_s.values()))
    return [
        Row(
            f"CPU time a photo, in a site of {_COUNTS[1]:,}",
            f"{1000 * each[1]:.0f} ms; {large.ingested.peak_mb:.0f} MB a process",
            f"of {_COUNTS[0]}: {1000 * each[0]:.0f} ms",
            f"{each[1] / each[0]:.2f}x the time",
        ),
        Row("Photos placed, and AUC@5", *map(_accuracy, (large, small))),
        Row("CPU time by stage", *map(_stages, (large, small))),
        Row(
            "The longest task", f"{longest:.0f} s, {longest / large.ingested.cpu_s:.0%} of the run"
        ),
    ]


def _run(work: Path, count: int) -> _Run:
    truth, batches_s = _render(work / f"{count}-photos", count), defaultdict(list)
    photos, run = Veduta(emptied(work / f"{count}-store"), broker="").photos(), WorkerProcess.run

    def recorded(process: WorkerProcess, batch: Batch) -> Outcome:
        outcome = run(process, batch)
        batches_s[batch.stage].append(outcome.cpu_s)
        return outcome

    started_s = _cpu_s()
    with patch.object(WorkerProcess, "run", recorded):
        photos.ingest(work / f"{count}-photos", jobs=1, embed=False)
    cpu_s, found = _cpu_s() - started_s, photos.sites()
    peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    ingested = Ingested(found.sites, len(found.unplaced), cpu_s, peak_mb)
    return _Run(ingested, batches_s, auc(ingested.poses, truth))


def _render(folder: Path, count: int) -> dict[str, Pose]:
    """The photos go all round the square, and have no tags. Those of an earlier run are kept."""
    scene = Scene(0)
    shots = [scene.shot(number, 360, _SIZE) for number in range(count)]
    if len(list(folder.glob("*.jpg"))) != count:
        scene.write(folder, shots, exif=False)
    return {f"square0-{shot.number:03}.jpg": (shot.rotation, shot.center) for shot in shots}


def _cpu_s() -> float:
    """Of this process and of its workers that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def _accuracy(run: _Run) -> str:
    return f"{' + '.join(f'{len(site.photos):,}' for site in run.ingested.sites)}; {run.auc:.1f}"


def _stages(run: _Run) -> str:
    return ", ".join(f"{stage} {sum(times):.0f} s" for stage, times in run.batches_s.items())


if __name__ == "__main__":
    main(measure, __doc__)
