"""Pictures of a search and of a model's characteristic views."""

import io
import math
import textwrap
from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Unpack

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import imread
from numpy.typing import NDArray

from veduta.figures import save_figure
from veduta.meshes.collection import MeshCollection
from veduta.meshes.queries import Image, SearchOptions, make_query
from veduta.sources.request import PathLike
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import SearchResult
from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.normalise import normalise
from veduta_workers.geometry.viewpoints import STANDARD_VIEW
from veduta_workers.io.images import flatten
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.search.query import QueryMesh, decode
from veduta_workers.rendering.rasterise import silhouettes
from veduta_workers.rendering.renderer import render_png

_COLUMNS = 5
_MAX_HITS = 40
_CELL_INCHES = 1.9


def plot_search(
    meshes: MeshCollection,
    result: SearchResult,
    target: PathLike,
    *images: Image,
    force: bool = False,
    **options: Unpack[SearchOptions],
) -> None:
    """Draw a query's parts on the left, and its first hits as they matched on the right."""
    limits = meshes.workspace.settings.limits
    query = make_query(images, limits, **options)
    asked = [(flatten(decode(image, limits)), short_name(image.name)) for image in query.images]
    if query.mesh:
        asked.append((mesh_picture(query.mesh, limits), short_name(query.mesh.name)))
    if query.like:
        asked.append(
            (png_pixels(meshes.picture(query.like)), short_name(meshes.model(query.like).path))
        )
    hits = result.results[:_MAX_HITS]
    count = len(asked) + bool(query.text)
    rows = max(math.ceil(len(hits) / _COLUMNS), count)
    figure = new_figure(_COLUMNS + 1.3, rows)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=[1.3, _COLUMNS])[0]
    left.set_facecolor("#eef1f5")
    left.suptitle("Query", fontweight="bold")
    right.suptitle(f"Most similar in {result.snapshot}", fontweight="bold")
    cells = blank_cells(left.subplots(count, 1, squeeze=False))
    for cell, (pixels, name) in zip(cells, asked, strict=False):
        fill_cell(cell, pixels, name)
    if query.text:
        words = textwrap.fill(textwrap.shorten(f'"{query.text}"', 120), 18)
        cells[-1].text(0.5, 0.5, words, ha="center", va="center", size=12, parse_math=False)
    cells = blank_cells(right.subplots(rows, _COLUMNS, squeeze=False))
    for place, (cell, hit) in enumerate(zip(cells, hits, strict=False), 1):
        if hit.coloured:  # Only the stored thumbnail has a model's materials.
            png = meshes.thumbnail(hit.id)
        else:
            png = meshes.picture(hit.id, hit.viewpoint.rotation)
        fill_cell(cell, png_pixels(png), f"{place}. {short_name(hit.path)}")
    save_figure(figure, target, force=force)


def plot_views(
    meshes: MeshCollection, model: PathLike, target: PathLike, *, force: bool = False
) -> None:
    """Draw a model and the silhouettes of its characteristic views."""
    found, views = meshes.model(model), meshes.views(model)
    vertices, faces = meshes.preview(found.id)
    shape = normalise(Mesh(vertices.astype(np.float64), faces))
    masks = silhouettes(shape, np.array([view.rotation for view in views], np.float32), 256).masks
    columns = min(len(views) + 1, 8)
    rows = math.ceil((len(views) + 1) / columns)
    figure = new_figure(max(columns, 4) * 0.75, rows * 0.75 + 0.2)
    title = f"{short_name(found.path)}: {len(views)} characteristic views of 320"
    figure.suptitle(title, fontweight="bold", parse_math=False)
    first, *cells = blank_cells(figure.subplots(rows, columns, squeeze=False))
    fill_cell(first, png_pixels(meshes.thumbnail(found.id)), "")
    for cell, mask, view in zip(cells, masks, views, strict=False):
        fill_cell(
            cell, np.where(mask[..., None], [43, 58, 85], 255), f"stands for {view.represents}"
        )
    save_figure(figure, target, force=force)


def mesh_picture(file: QueryMesh, limits: Limits) -> NDArray:
    shape = normalise(load_mesh(file.data, file.name, limits, file.side_files))
    return png_pixels(render_png(shape.vertices, shape.faces, STANDARD_VIEW, 256))


def new_figure(columns: float, rows: float) -> Figure:
    return Figure((columns * _CELL_INCHES, rows * _CELL_INCHES + 0.5), layout="constrained")


def blank_cells(grid: NDArray) -> Sequence[Axes]:
    for cell in grid.flat:
        cell.set_axis_off()
    return list(grid.flat)


def fill_cell(cell: Axes, pixels: NDArray, title: str) -> None:
    cell.imshow(pixels)
    cell.set_title(title, size=9, parse_math=False)


def png_pixels(png: bytes) -> NDArray:
    return imread(io.BytesIO(png))


def short_name(path: str) -> str:
    name = PurePosixPath(path).name
    return name if len(name) <= 24 else f"{name[:12]}\N{HORIZONTAL ELLIPSIS}{name[-11:]}"
