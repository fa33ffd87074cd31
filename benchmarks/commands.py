"""Short commands, each in a new process."""

from pathlib import Path

from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.search_speed import percentiles, photos_in, wall_seconds
from benchmarks.table import Row, main

_RUNS = 30


def measure(data: Path, work: Path) -> list[Row]:
    store, photo = psb(data, work).workspace.settings.store, photos_in(data, 1)[0]

    def run(line):
        words = (photo if word == "PHOTO" else word for word in line.split())
        timed("-m", "veduta", *words, VEDUTA_STORE=store)

    return [
        Row(f"veduta {line}", percentiles(wall_seconds(run, [line] * _RUNS)))
        for line in ("--help", "status", "search PHOTO --method silhouette")
    ]


if __name__ == "__main__":
    main(measure, __doc__)
