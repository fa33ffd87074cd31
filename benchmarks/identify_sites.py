"""`identify` with known cameras among near twins, and on rough scans."""

from functools import partial
from pathlib import Path

import numpy as np
import trimesh

from benchmarks import table
from benchmarks.identify_data import Library
from benchmarks.identify_twins import (
    TWINS,
    bracket,
    placement_errors,
    rough_scan,
    walk_round,
    write_twins,
)
from benchmarks.table import Row
from veduta import Veduta
from veduta_schemas.identify import Candidate
from veduta_schemas.limits import Limits
from veduta_workers.meshes.identify.mesh_queries import identify_mesh
from veduta_workers.meshes.search.query import QueryMesh


def walks(library: Library, work: Path, count: int = len(TWINS)) -> Row:
    meshes = Veduta(work / "twins-store", "").meshes()
    if not (work / "twins").exists():
        write_twins(work / "twins")
        meshes.index(work / "twins", jobs=1)

    def walk(name: str, seed: int) -> tuple[bool, float, float]:
        pictures, scene, truth = walk_round(bracket(name), seed)
        best = meshes.identify(*pictures, scene=scene).results[0]
        return best.found and Path(best.path).stem == name, *placement_errors(best.placement, truth)

    names = np.random.default_rng(0).permutation(list(TWINS))[:count].tolist()
    right, degrees, scales = np.transpose(
        [
            library.cached(f"walk-{seed}", partial(walk, name, seed))
            for seed, name in enumerate(names, 100)
        ]
    )
    placed = (right > 0) & (degrees < 3) & (scales < 0.03)
    errors = f"at most {degrees.max():.2f}° and {scales.max():.2%} off"
    return Row(
        "A walk among 20 near twins", f"{placed.sum()} of {count} found and placed; {errors}"
    )


def scans(library: Library, count: int = 20) -> Row:
    def scan(model: int) -> list[list[Candidate]]:
        mesh = rough_scan(trimesh.Trimesh(*library.triangles(model)), seed=model)
        file = QueryMesh(mesh.export(file_type="ply"), "scan.ply")
        kit = library.index.describe(model).path.partition("__")[0]
        others = [m for path, m in library.model_of.items() if str(path).partition("__")[0] == kit]
        tests = (library.parts, np.setdiff1d(library.parts, others))
        return [identify_mesh(library.index, file, models, 1, Limits()) for models in tests]

    found = absent = 0
    for model in np.random.default_rng(0).permutation(library.parts)[:count].tolist():
        present, without = library.cached(f"scan-{model}", partial(scan, model))
        found += library.index.id_of(model) in (one.id for one in present if one.found)
        absent += any(one.found for one in without)
    return Row("A rough scan", f"{found} of {count} found; {absent} when the design is absent")


def measure(data: Path, work: Path) -> list[Row]:
    library = Library(data, work)
    return [walks(library, work), scans(library)]


if __name__ == "__main__":
    table.main(measure, __doc__)
