"""The picture of an identification: each found model drawn over the photo, in its pose."""

from collections.abc import Sequence

import numpy as np
import PIL.Image
from matplotlib import colormaps
from matplotlib.axes import Axes
from numpy.typing import NDArray

from veduta.figures import save_figure
from veduta.meshes.collection import MeshCollection
from veduta.meshes.plots import (
    blank_cells,
    fill_cell,
    mesh_picture,
    new_figure,
    png_pixels,
    short_name,
)
from veduta.meshes.queries import Image, make_query
from veduta.sources.request import PathLike
from veduta_schemas.identify import Candidate, Identification
from veduta_workers.geometry.viewpoints import STANDARD_VIEW
from veduta_workers.io.images import flatten, read_picture
from veduta_workers.meshes.identify.overlay import draw_overlay

_SIDE, _MAX_PICTURES, _MAX_MODELS, _UNLIKELY_MODELS = 900, 6, 8, 3
_COLOURS = np.array(colormaps["Set1"](range(_MAX_MODELS)))[[2, 1, 4, 3, 7, 5, 0, 6], :3]


def plot_identification(
    meshes: MeshCollection,
    result: Identification,
    target: PathLike,
    *images: Image,
    mesh: PathLike | None = None,
    force: bool = False,
) -> None:
    """Draw the query above the found models, or above the nearest if none was found."""
    limits = meshes.workspace.settings.limits
    query = make_query(images, limits, mesh=mesh)
    found = [one for one in result.results if one.found][:_MAX_MODELS]
    shown = found or result.results[:_UNLIKELY_MODELS]
    count = min(len(query.images), _MAX_PICTURES) or 1
    columns = min(count, 3)
    rows = -(-count // columns)
    height = rows * 3.4 / columns**0.8 if query.images else 1.3
    figure = new_figure(5, height + 1.2)
    figure.suptitle("Found" if found else "Not found in this collection", fontweight="bold")
    above, below = figure.subfigures(2, 1, squeeze=False, height_ratios=[height, 1.2])[:, 0]
    cells = blank_cells(above.subplots(rows, columns, squeeze=False))
    if query.mesh:
        fill_cell(cells[0], mesh_picture(query.mesh, limits), short_name(query.mesh.name))
    for number, (cell, image) in enumerate(zip(cells, query.images[:count], strict=False)):
        rgb = flatten(read_picture(image.data, limits, max_side=_SIDE))
        fill_cell(cell, _overlaid(meshes, rgb, number, found, cell), short_name(image.name))
    cells = blank_cells(below.subplots(1, max(len(shown), 1), squeeze=False))
    for place, (cell, one) in enumerate(zip(cells, shown, strict=False)):
        rotation = one.detections[0].viewpoint.rotation if one.detections else STANDARD_VIEW
        verdict = f"{place + 1}: found" if one.found else "not found"
        title = f"{short_name(one.path)}\n{verdict}, {min(one.probability, 0.99):.0%}"
        fill_cell(cell, png_pixels(meshes.picture(one.id, rotation)), title)
    save_figure(figure, target, force=force)


def _overlaid(
    meshes: MeshCollection,
    rgb: NDArray[np.uint8],
    picture: int,
    found: Sequence[Candidate],
    cell: Axes,
) -> NDArray[np.uint8]:
    """Tint each model's silhouette and trace its edges. Twins share the first one's drawing."""
    canvas, drawn = PIL.Image.fromarray(rgb), set[str]()
    for place, (one, colour) in enumerate(zip(found, _COLOURS, strict=False)):
        if drawn.isdisjoint(one.twins):
            drawn.add(one.id)
            for detection in one.detections:
                if detection.picture == picture:
                    pose = *meshes.preview(one.id), np.array(detection.projection)
                    layer = PIL.Image.fromarray(draw_overlay(*pose, *canvas.size, 255 * colour))
                    canvas.paste(layer, mask=layer)
                    x, y = np.multiply(detection.box[:2], rgb.shape[1::-1])
                    label = {"facecolor": colour, "edgecolor": "white", "boxstyle": "round"}
                    cell.text(x, y, str(place + 1), color="white", weight="bold", bbox=label)
    return np.asarray(canvas)
