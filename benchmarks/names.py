"""Search by name: how often a typed name comes first, and what names cost words and a million."""

import random
import re
import string
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.outlines import rows_of
from benchmarks.retrieval import collection, psb, write_rows
from benchmarks.table import Row, main
from veduta_workers.meshes.search import ranking
from veduta_workers.meshes.search.text_scoring import TextScorer
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.paths import Paths, pack_paths
from veduta_workers.text.inverted_index import InvertedIndex, pack_postings
from veduta_workers.text.matching import TextMatcher
from veduta_workers.text.names import pack_names
from veduta_workers.text.words import SourceRoots

_MILLION = 1_000_000
_TIMED = 200


def spoken(name):
    """Return the words that a person reads in a name. This does not use the product's tokeniser."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", name).lower().split()


def with_typo(words, rng):
    """Drop, add, replace or swap one letter of a word of four letters or more."""
    long = [at for at, word in enumerate(words) if len(word) > 3 and word.isalpha()]
    if not long:
        return words
    at = rng.choice(long)
    word, other = words[at], rng.choice(string.ascii_lowercase)
    cut = rng.randrange(len(word) - 1)
    middle = rng.choice([word[cut + 1], other + word[cut : cut + 2], other + word[cut + 1]])
    middle = rng.choice([middle] * 3 + [word[cut + 1] + word[cut]])
    return [*words[:at], word[:cut] + middle + word[cut + 2 :], *words[at + 1 :]]


STYLES = {
    "words": lambda words, rng: " ".join(words),
    "snake_case": lambda words, rng: "_".join(words),
    "CamelCase": lambda words, rng: "".join(map(str.capitalize, words)),
    "accents": lambda words, rng: " ".join(words).replace("e", "é", 1).replace("o", "ö", 1),
    "a typo": lambda words, rng: " ".join(with_typo(words, rng)),
}


def typed_names(meshes, folder):
    """Files are named DESIGN__NAME. A person gives the design only if another file has the name."""
    files = (model for model in meshes.models(limit=_MILLION).models if not model.part_of)
    paths = [Path(path) for model in files for path in model.paths]
    names = {path: spoken(path.stem.rpartition("__")[2]) for path in paths}
    uses = Counter(map("".join, names.values()))
    return {
        path: words if uses["".join(words)] == 1 else spoken(path.stem)
        for path, words in names.items()
        if path.is_relative_to(folder)
    }


def share_first(meshes, names, style):
    rng = random.Random(0)
    firsts = {
        path: meshes.search(text=STYLES[style](words, rng), k=1).results
        for path, words in names.items()
    }
    return np.mean([bool(hits) and str(path) in hits[0].paths for path, hits in firsts.items()])


def part_folders(data):
    makers = (data / "parts" / maker / "meshes" for maker in ("jantman", "makealot"))
    return [data / "printed" / "meshes", *makers]


def names_first(data, meshes):
    for folder in ("printed", "parts"):
        names = typed_names(meshes, data / folder)
        figures = " / ".join(f"{share_first(meshes, names, style):.3f}" for style in STYLES)
        yield Row(f"First by name, {len(names)} files of {folder}/: {' / '.join(STYLES)}", figures)


def class_words(data, work, meshes):
    rows = rows_of(data / "queries" / "labels.csv")
    names = sorted({(row["class"].replace("_", " "), row["relevant"]) for row in rows})
    words = write_rows(work / "words.csv", ["text", "relevant"], names)

    def mean_average_precision():
        (group,) = meshes.evaluate(words, data / "meshes" / "psb-labels.csv").groups
        return f"{group.mean_average_precision:.4f}"

    with_names = mean_average_precision()
    ranking.TextScorer = type("Looks", (), {"__new__": lambda _, *given, **__: given[2]})
    try:
        without = mean_average_precision()
    finally:
        ranking.TextScorer = TextScorer
    return Row(f"mAP of {len(names)} class words", with_names, f"looks alone: {without}")


def synthetic_paths(real_words, rng, count=_MILLION):
    """Kits of ten files. Words follow Zipf's law over the real ones and 200,000 made-up ones."""
    letters = rng.integers(ord("a"), ord("z") + 1, (200_000, 9)).astype(np.uint8)
    made_up = [row[: 4 + at % 6].tobytes().decode() for at, row in enumerate(letters)]
    vocabulary = np.array([*real_words, *made_up], object)
    shares = 1 / np.arange(1, len(vocabulary) + 1)
    kits, names = (
        rng.choice(vocabulary, size, p=shares / shares.sum())
        for size in ((count // 10, 2), (count, 3))
    )
    return [
        f"/models/{'-'.join(kits[at // 10])}/files/{'_'.join(name)}_v{at % 10}.stl"
        for at, name in enumerate(names)
    ]


class _NamesAlone:
    """As much of a `MeshIndex` as scoring by name reads."""

    def __init__(self, paths):
        self.paths, roots = paths, SourceRoots(["/models"])
        self._matcher = TextMatcher(
            paths, roots, pack_names(paths, roots), InvertedIndex(pack_postings([]))
        )

    def __len__(self):
        return len(self.paths)

    def text_matcher(self):
        return self._matcher


def million(data):
    real = Counter(w for f in part_folders(data) for path in f.iterdir() for w in spoken(path.stem))
    listed = synthetic_paths([word for word, _ in real.most_common()], np.random.default_rng(0))
    paths = Paths(Bundle(pack_paths([[path] for path in listed])))
    started = time.process_time()
    index = _NamesAlone(paths)
    built_s = time.process_time() - started
    size = sum(array.nbytes for array in index.text_matcher().names.values())
    yield Row("Indexing a million names", f"{built_s:.0f} s of CPU, {size / 1e6:.0f} MB")
    TextScorer(index, listed[0], None, None, 10, is_alone=True)
    rng, costs_ms = random.Random(0), []
    for at, path in enumerate(rng.sample(listed, _TIMED)):
        text = list(STYLES.values())[at % len(STYLES)](spoken(Path(path).stem), rng)
        started = time.process_time()
        scorer = TextScorer(index, text, None, None, 10, is_alone=True)
        scorer.log_likelihood(scorer.shortlist)
        costs_ms.append(1000 * (time.process_time() - started))
    figures = " / ".join(f"{ms:.1f}" for ms in np.percentile(costs_ms, [50, 95]))
    yield Row("What names add to a query of a million models, CPU ms: p50 / p95", figures)


def measure(data: Path, work: Path) -> list[Row]:
    parts = collection(work, "parts", *part_folders(data))
    return [*names_first(data, parts), class_words(data, work, psb(data, work)), *million(data)]


if __name__ == "__main__":
    main(measure, __doc__)
