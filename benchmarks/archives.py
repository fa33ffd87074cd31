"""A library repacked as one zip for each design, beside its loose files."""

import statistics
import tempfile
import zipfile
from collections import defaultdict
from pathlib import Path

from benchmarks.processes import timed
from benchmarks.table import Row, main
from veduta import Veduta

_RUNS = 3


def repack(loose: Path, target: Path) -> int:
    """A file's name starts with its design's and `__`. Any other file gets a zip of its own."""
    designs = defaultdict(list)
    for path in sorted(path for path in loose.rglob("*") if path.is_file()):
        designs[path.relative_to(loose).parts[0], path.stem.partition("__")[0]].append(path)
    for (maker, design), paths in designs.items():
        (target / maker).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(target / maker / f"{design}.zip", "w", zipfile.ZIP_DEFLATED) as kit:
            for path in paths:
                kit.write(path, path.relative_to(loose / maker))
    return len(designs)


def cpu_s(source: Path, store: Path) -> float:
    command = ("index", source, "--method", "silhouette", "--jobs", 1, "--store", store)
    return timed("-m", "veduta", *command).cpu_s


def rankings(store: Path, photos: list[Path]) -> list[list[tuple[float, str]]]:
    """Rank every model for each photo. Models with equal scores are put in order of id."""
    meshes = Veduta(store).meshes()
    count = meshes.models().total
    found = (meshes.search(photo, k=count).results for photo in photos)
    return [sorted((-hit.score, hit.id) for hit in hits) for hits in found]


def measure(data: Path, work: Path) -> list[Row]:
    loose = data / "parts"
    photos = sorted(path for path in loose.glob("*/photos/*") if path.is_file())
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        folder = Path(scratch).resolve()
        zips = repack(loose, folder / "kits")
        sources = {"loose": loose, "zipped": folder / "kits"}
        cpu_s(loose, folder / "warm-up")
        times = defaultdict(list)
        for run in range(_RUNS):
            for name, source in sources.items():
                times[name].append(cpu_s(source, folder / f"{name}-{run}"))
        rescan = {name: cpu_s(source, folder / f"{name}-0") for name, source in sources.items()}
        theirs, ours = (rankings(folder / f"{name}-0", photos) for name in sources)
    first = {name: statistics.median(runs) for name, runs in times.items()}
    same = sum(a == b for a, b in zip(ours, theirs, strict=True))

    def timing(title: str, spent: dict[str, float]) -> Row:
        ratio = f"{spent['zipped'] / spent['loose']:.2f} times the cost"
        return Row(title, f"{spent['zipped']:.2f} s", f"loose: {spent['loose']:.2f} s", ratio)

    return [
        timing(f"Indexing {zips} zips, CPU", first),
        timing("Scanning them again, CPU", rescan),
        Row("Photos whose ranking and scores equal the loose files'", f"{same} of {len(photos)}"),
    ]


if __name__ == "__main__":
    main(measure, __doc__)
