"""Coverage-guided fuzzing of one reader. `make fuzz` runs it for each reader.

    PYTHONPATH=.:tests python tests/fuzz/fuzz_readers.py obj CORPUS_FOLDER -max_total_time=30

Kernels run as plain Python, so that their branches guide the search and an index out of bounds
raises. A finding is anything but a valid result or an `InputError`.
"""

import os
import sys
import traceback
import warnings
from pathlib import Path

os.environ["NUMBA_DISABLE_JIT"] = "1"

import atheris
import numpy as np

with atheris.instrument_imports(include=["veduta_workers"], enable_loader_override=False):
    from veduta_workers.geometry import plates
    from veduta_workers.io.images import read_picture
    from veduta_workers.io.meshes import threemf
    from veduta_workers.io.meshes.load import load_file, side_file_names

from benchmarks import mesh_files as files
from inputs import test_dae, test_exporters, test_images, test_materials, test_scenes, test_slicers
from inputs.solids import SQUARE, SQUARE_FACES
from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits

LIMITS = Limits(max_faces=2000, max_pixels=100_000, max_unpacked_bytes=1_000_000)
SIDE_FILES = {"my look.mtl": test_materials.MTL, "maps/a b.png": test_materials.PNG}
SCENES = {
    "gltf": [
        test_scenes.nested_gltf,
        test_scenes.gpu_instanced_gltf,
        test_scenes.skinned_gltf,
        test_scenes.packed_gltf,
        test_scenes.meshopt_gltf,
    ],
    "3mf": [lambda data=data: data for data in test_slicers.NEGATIVE.values()],
    "dae": [test_scenes.nested_dae, lambda: test_dae.rigged(test_dae.SKINNED)],
}
plates._GRID = 16  # The full grid takes seconds in plain Python.
KERNELS = {"scan_lines", "scan_attributes", "_fans"}


def check_mesh(data, name, side_files=SIDE_FILES):
    materials = len(data) % 4 > 0
    assert not any(map(os.path.isabs, side_file_names(data, name, materials=True)))
    try:
        file = load_file(data, name, LIMITS, side_files, materials=materials)
    except InputError as error:
        # Compiled, the kernel would not have raised, but gone out of bounds.
        frames = traceback.extract_tb(error.__cause__.__traceback__) if error.__cause__ else []
        assert not KERNELS & {frame.name for frame in frames}
        return
    for subject in [file.subject, *(one.subject for one in file.objects())]:
        check_surface(subject.mesh)


def check_surface(mesh):
    assert np.isfinite(mesh.vertices).all() and 0 < len(mesh.faces) <= LIMITS.max_faces
    assert np.array_equal(np.unique(mesh.faces), np.arange(len(mesh.vertices)))
    for part in mesh.parts:
        assert np.isfinite(part.vertices[part.faces]).all()
        assert part.colors is None or part.colors.shape == (len(part.faces), 3, 3)
        assert part.uv is None or part.uv.shape == (len(part.faces), 3, 2)
        assert part.material is None or all(0 <= tone <= 1 for tone in part.material.color)


def check_image(data):
    try:
        picture = read_picture(data, LIMITS, max_side=32)
    except InputError:
        return
    assert picture.rgb.dtype == np.uint8 and picture.rgb.shape[2] == 3
    assert max(picture.rgb.shape) <= 32


def check_mtl(data):
    side_file_names(data, "a.mtl", materials=True)
    check_mesh(
        test_materials.TEXTURED["a.obj"] + b"\n", "a.obj", SIDE_FILES | {"my look.mtl": data}
    )


def mesh_seeds(suffix):
    squares = {name: write(SQUARE, SQUARE_FACES) for name, write in files.WRITERS.items()}
    groups = squares, test_exporters.UNUSUAL, test_materials.TEXTURED, test_materials.COLORED
    seeds = [data for group in groups for name, data in group.items() if name.endswith(suffix)]
    return seeds + [write() for write in SCENES.get(suffix, [])]


def target(kind):
    """Return the check and its first inputs. `model` is the XML inside a 3MF's checksums."""
    if kind == "image":
        small = test_images.UPRIGHT[::8, ::8]
        return check_image, [test_images.oriented(small, name, 6) for name in ("JPEG", "PNG")]
    if kind == "mtl":
        return check_mtl, [test_materials.MTL]
    if kind == "model":
        packages = (threemf.Package(data, LIMITS) for data in mesh_seeds("3mf"))
        seeds = [package.read(package.main_model()) for package in packages]
        others = {"3D/a.png": test_materials.PNG}
        return lambda data: check_mesh(files.package_3mf(data, others), "a.3mf"), seeds
    return lambda data: check_mesh(data, f"a.{kind}"), mesh_seeds(kind)


def main(kind, corpus, *flags):
    warnings.simplefilter("ignore")
    check, seeds = target(kind)
    Path(corpus).mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds):
        Path(corpus, f"seed-{number}").write_bytes(seed)
    atheris.Setup(
        [sys.argv[0], corpus, "-timeout=10", f"-artifact_prefix={corpus}-", *flags], check
    )
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
