"""Short commands, each in a new process."""

from pathlib import Path

from benchmarks.processes import timed
from benchmarks.retrieval import psb
from benchmarks.search_speed import percentiles, photos_in, wall_seconds
from benchmarks.table import Row, main

_RUNS = 30


def measure(data: Path, work: Path) -> list[Row]:
    store, photo = psb(data, work).veduta.settings.store, photos_in(data, 1)[0]
    return [
        Row(
            f"veduta {' '.join(words).replace(str(photo), 'PHOTO')}",
            percentiles(
                wall_seconds(
                    lambda w: timed("-m", "veduta", *w, VEDUTA_STORE=store), [words] * _RUNS
                )
            ),
        )
        for words in (["--help"], ["status"], ["search", str(photo), "--method", "silhouette"])
    ]


if __name__ == "__main__":
    main(measure, __doc__)
