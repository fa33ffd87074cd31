"""The labelled photos of printed parts, rendered photos, and what `identify` measures on each.

Measurements are cached, so that fitting the calibration and scoring it again cost nothing.
"""

import csv
import pickle
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np

from benchmarks.rendered_photos import photograph
from veduta import Veduta
from veduta_schemas.limits import Limits
from veduta_workers.geometry.surface import unpack_surface
from veduta_workers.meshes.identify.identifier import analyse
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query import QueryImage

T = TypeVar("T")
SETS = {"makealot": "parts/makealot", "jantman": "parts/jantman", "printed": "printed"}
"""Settings are chosen on the first alone."""
RENDERED = 60


@dataclass(frozen=True)
class Case:
    name: str
    group: str
    scene: str
    picture: Callable[[], bytes]
    right: set[int]
    design: set[int]
    """The right models and all others of their kits."""


class Library:
    """One collection of the parts and the PSB. Each test lets a subset of it take part."""

    def __init__(self, data: Path, work: Path) -> None:
        data, store = data.absolute(), work / "identify"
        self.data, self._cache = data, work / "identify-measured"
        self.meshes = Veduta(store, "").meshes("all")
        if not (store / "collections" / "all").exists():
            self.meshes.index(
                data / "printed/meshes", *data.glob("parts/*/meshes"), data / "meshes/psb"
            )
        self.index = self.meshes.snapshot().opened(MeshIndex)
        self.psb = np.flatnonzero(self.index.select(str(data / "meshes/psb"), None))
        self.parts = np.setdiff1d(np.arange(len(self.index)), self.psb)
        self.model_of = {
            Path(p): m for m in self.parts.tolist() for p in self.index.describe(m).paths
        }

    def photos(self, group: str) -> Iterator[Case]:
        folder = self.data / SETS[group]
        for row in read_rows(folder / "pairs.csv"):
            names = filter(None, [row["mesh"], *row.get("also_ok", "").split(";")])
            paths = [folder / "meshes" / Path(name).name for name in names]
            photo = folder / row["photo"]
            yield self._case(photo.name, group, row["scene"], photo.read_bytes, paths)

    def renderings(self) -> Iterator[Case]:
        """Mechanical parts that no photo shows, among none, two or four other things."""
        shown = {model for group in SETS for case in self.photos(group) for model in case.right}
        folders = [self.data / SETS[group] / "meshes" for group in ("jantman", "printed")]
        pool = sorted(p for p, m in self.model_of.items() if p.parent in folders and m not in shown)
        for seed, place in enumerate(np.random.default_rng(0).permutation(len(pool))[:RENDERED]):
            picture = partial(self._render, self.model_of[pool[place]], seed)
            yield self._case(
                str(seed), "rendered", "cluttered" if seed % 3 else "alone", picture, [pool[place]]
            )

    def measured(self, case: Case) -> dict[str, list[tuple[int, tuple]]]:
        """Return each verified model's cues: among the parts, without the design, with the PSB."""
        tests = {"present": self.parts, "absent": np.setdiff1d(self.parts, list(case.design))}
        if case.group != "rendered":
            tests["psb"] = np.arange(len(self.index))

        def measure() -> dict[str, list[tuple[int, tuple]]]:
            analyses = analyse(self.index, [QueryImage(case.picture())], Limits()).values()
            return {
                test: [(m.model, tuple(m.cues)) for one in analyses for m in one.matches(models)]
                for test, models in tests.items()
            }

        return self.cached(f"{case.group}-{case.name}", measure)

    def cached(self, name: str, make: Callable[[], T]) -> T:
        """Delete `identify-measured` after any change to what is measured."""
        if not (path := self._cache / name).exists():
            self._cache.mkdir(exist_ok=True)
            path.write_bytes(pickle.dumps(make()))
        return pickle.loads(path.read_bytes())

    def triangles(self, model: int) -> tuple[np.ndarray, np.ndarray]:
        return unpack_surface(self.index.result(model).arrays)

    def _case(
        self, name: str, group: str, scene: str, picture: Callable[[], bytes], paths: list[Path]
    ) -> Case:
        kits = {str(path).partition("__")[0] for path in paths}
        design = {
            model for path, model in self.model_of.items() if str(path).partition("__")[0] in kits
        }
        return Case(name, group, scene, picture, {self.model_of[path] for path in paths}, design)

    def _render(self, model: int, seed: int) -> bytes:
        random = np.random.default_rng(seed)
        street = cv2.imread(str(random.choice(sorted(self.data.glob("photos/[clp]*/**/*.jpg")))))
        height, width = street.shape[:2]
        ground = street[2 * height // 3 :, width // 3 : 2 * width // 3, ::-1]
        while True:
            props = list(map(self.triangles, random.choice(self.psb, seed % 3 * 2)))
            picture, visible_share = photograph(self.triangles(model), props, ground, random)
            if visible_share > 0.7:
                return picture


def read_rows(path: Path) -> list[dict[str, str]]:
    return list(csv.DictReader(path.read_text().splitlines()))
