"""Laws that hold for any shape, number or polygon."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from benchmarks import mesh_files as files
from inputs.solids import area, assert_surface
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.io.meshes.rows import read_rows

seeds = st.integers(0, 2**32)


def crumpled(random):
    """Return an open, non-manifold surface that no symmetry maps onto itself."""
    faces = np.unique(np.sort([random.choice(15, 3, replace=False) for _ in range(30)]), axis=0)
    return random.uniform(-1, 1, (15, 3)) * [3, 2, 1], faces


def disguised(vertices, faces, random):
    """Return the same surface in another order and winding, part doubled, with a stray vertex."""
    faces = random.permuted(np.vstack([faces, faces[random.random(len(faces)) < 0.4]]), axis=1)
    order = random.permutation(len(vertices) + 1)
    stray = vertices.max(axis=0) + np.ptp(vertices, axis=0)
    return np.vstack([vertices, stray])[order], random.permutation(order.argsort()[faces])


@pytest.mark.parametrize("name", files.WRITERS)
@given(seed=seeds, unit=st.sampled_from([1e-6, 0.0254, 1, 1000]), offset=st.floats(-5, 5))
def test_a_shape_is_one_surface_in_any_format_unit_offset_winding_and_order(
    name, seed, unit, offset
):
    random = np.random.default_rng(seed)
    vertices, faces = crumpled(random)
    vertices = (vertices + offset) * unit
    mesh = load_mesh(files.WRITERS[name](*disguised(vertices, faces, random)), name)
    assert_surface(mesh, vertices, faces=faces)
    assert len(mesh.faces) == len(faces)


@given(
    numbers=st.lists(st.floats(-1e99, 1e99).filter(lambda x: x == 0 or abs(x) > 1e-99), min_size=1),
    pattern=st.sampled_from(["%r", "%.6f", "%+.9E", "%g", "%.30f"]),
)
def test_numbers_are_read_as_python_reads_them(numbers, pattern):
    words = [pattern % number for number in numbers]
    found = read_rows(" ".join(words).encode()).flat
    np.testing.assert_allclose(found, [float(word) for word in words], rtol=5e-16)


def polygon_obj(vertices, *rings):
    faces = [b"f" + files.lines(b" %d", np.add(ring, 1)) + b"\n" for ring in rings]
    return files.lines(b"v %r %r %r\n", vertices) + b"".join(faces)


@given(seed=seeds, corners=st.integers(4, 40))
def test_a_concave_polygon_given_from_both_sides_covers_its_area_once(seed, corners):
    random = np.random.default_rng(seed)
    angles = (np.arange(corners) + random.uniform(0, 0.8, corners)) * 2 * np.pi / corners
    x, y = random.uniform(0.1, 1, corners) * [np.cos(angles), np.sin(angles)]
    vertices = Rotation.random(random_state=random).apply(np.column_stack([x, y, 0 * x]))
    front, back = (np.roll(np.arange(corners), random.integers(corners)) for _ in range(2))
    mesh = load_mesh(polygon_obj(vertices, front, back[::-1]), "a.obj")
    assert area(mesh) == pytest.approx((x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2)


def test_a_polygon_that_reaches_its_hole_by_a_slit_leaves_the_hole_open():
    flat = [(0, 0), (3, 0), (3, 3), (0, 3), (1, 1), (1, 2), (2, 2), (2, 1)]
    data = polygon_obj([(x, 0, y) for x, y in flat], [0, 1, 2, 3, 0, 4, 5, 6, 7, 4])
    assert area(load_mesh(data, "a.obj")) == pytest.approx(8)
