"""Whether a part's mesh finds every generated plate and assembly that holds it, and no other."""

import tempfile
from pathlib import Path

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from benchmarks import mesh_files as files
from benchmarks.table import Row, main
from veduta import Veduta
from veduta_workers.io.meshes.load import load_mesh

_FILES, _PARTS, _MAX_FACES, _GAP_MM = 50, 60, 30_000, 3


def choose_parts(folder, rng):
    """Return real parts of one shell each, no two of which have the same area."""
    parts, areas = {}, []
    for path in rng.permutation(sorted(folder.iterdir())):
        mesh = load_mesh(path.read_bytes(), path.name)
        part = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
        small = len(part.faces) < _MAX_FACES and 5 < part.extents.max() < 200
        if small and part.body_count == 1 and not np.isclose(part.area, areas, rtol=1e-6).any():
            parts[path] = part
            areas.append(part.area)
    return dict(list(parts.items())[:_PARTS])


def on_plate(parts, rng):
    """Turn each part about Z, and stand them in rows."""
    x = y = depth = 0
    for part in parts:
        matrix = trimesh.transformations.rotation_matrix(rng.uniform(0, 7), [0, 0, 1])
        low, high = part.copy().apply_transform(matrix).bounds
        if x > 250:
            x, y, depth = 0, y + depth + _GAP_MM, 0
        matrix[:3, 3] = np.array([x, y, 0]) - low
        x, depth = x + high[0] - low[0] + _GAP_MM, max(depth, high[1] - low[1])
        yield part, matrix


def assembled(parts, rng):
    """Turn each part at random, and let them touch and overlap."""
    for part in parts:
        matrix = np.eye(4)
        matrix[:3, :3] = Rotation.random(rng=rng).as_matrix()
        matrix[:3, 3] = rng.normal(0, 25, 3) - matrix[:3, :3] @ part.centroid
        yield part, matrix


def as_stl(placed):
    plate = trimesh.util.concatenate([part.copy().apply_transform(at) for part, at in placed])
    return files.stl_binary(plate.vertices, plate.faces)


def as_3mf(placed):
    meshes = {id(part): files.mesh_3mf(part.vertices, part.faces) for part, _ in placed}
    numbers = {key: number for number, key in enumerate(meshes, 1)}
    objects = (b'<object id="%d">%b</object>' % (numbers[key], meshes[key]) for key in meshes)
    item = b'<item objectid="%d" transform="%b"/>'
    build = (item % (numbers[id(p)], files.lines(b"%r ", at[:3].T.ravel())) for p, at in placed)
    return files.package_3mf(files.model_3mf(b"".join(objects), b"".join(build)))


def as_glb(placed):
    """In metres, with the parts in two groups."""
    scene = trimesh.Scene()
    for group in "ab":
        scene.graph.update(group, matrix=np.diag([1e-3, 1e-3, 1e-3, 1]))
    for number, (part, matrix) in enumerate(placed):
        scene.add_geometry(part, f"part {number}", None, "ab"[number % 2], matrix)
    return scene.export(file_type="glb")


KINDS = [
    ("stl", on_plate, as_stl),
    ("3mf", on_plate, as_3mf),
    ("stl", on_plate, as_stl),
    ("glb", assembled, as_glb),
    ("3mf", assembled, as_3mf),
]


def write_files(parts, folder, rng):
    """Return the names of the files that hold each part."""
    paths, holders = list(parts), {}
    for number in range(_FILES):
        suffix, arrange, write = KINDS[number % len(KINDS)]
        chosen = [paths[at] for at in rng.integers(len(paths), size=rng.integers(2, 13))]
        placed = list(arrange([parts[path] for path in chosen], rng))
        (folder / f"{number}.{suffix}").write_bytes(write(placed))
        for path in chosen:
            holders.setdefault(path, set()).add(f"{number}.{suffix}")
    return holders


def measure_on(source: Path, work: Path, seed: int = 0) -> list[Row]:
    rng = np.random.default_rng(seed)
    with tempfile.TemporaryDirectory(dir=work) as scratch:
        (folder := Path(scratch).resolve() / "files").mkdir()
        holders = write_files(choose_parts(source, rng), folder, rng)
        meshes = Veduta(str(Path(scratch) / "store")).meshes()
        meshes.index(folder, *holders, method="silhouette", jobs=1)
        listed = ranked = 0
        for path, expected in holders.items():
            found = {Path(one.path).name for one in meshes.containment(path).used_in}
            hits = meshes.search(mesh=path, under=folder, k=len(expected)).results
            listed += found == expected
            ranked += {Path(hit.path.partition("#")[0]).name for hit in hits} == expected
            if found != expected:
                print(f"{path.name}: missed {expected - found}, wrong {found - expected}")
    title = f"Parts of {source.parent.name} in {_FILES} generated files"
    return [
        Row(f"{title}: is used in exactly the right ones", f"{listed} of {len(holders)}"),
        Row(f"{title}: its n files are the first n hits", f"{ranked} of {len(holders)}"),
    ]


def measure(data: Path, work: Path) -> list[Row]:
    return measure_on(data / "parts" / "makealot" / "meshes", work)


if __name__ == "__main__":
    main(measure, __doc__)
