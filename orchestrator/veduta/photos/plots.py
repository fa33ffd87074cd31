"""Pictures of sites: a plan of the cameras over the points, and the layers as thumbnails."""

import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image, ImageOps

from veduta.figures import save_figure
from veduta.photos.collection import PhotoCollection, Points
from veduta.sources.request import PathLike
from veduta_schemas.errors import NotFoundError, UsageError
from veduta_schemas.photos import Site
from veduta_workers.photos.arrays import Ints
from veduta_workers.photos.clustering import baselines
from veduta_workers.photos.sites.presentation import points_of

MAX_SITES = 12
_MAX_COMPARED = 5000
"""The unconstrained tree takes memory for every pair of photos."""
_MAX_THUMBNAILS = 16
_MAX_POINTS = 30_000
_STYLE: Any = {"text.parse_math": False, "axes.titlelocation": "left", "font.size": 9}
"""A site's name is drawn as it is written, dollar signs included."""


def plot_sites(
    photos: PhotoCollection, sites: Sequence[Site], target: PathLike, *, force: bool = False
) -> None:
    """Draw one row for each of the first `MAX_SITES` sites."""
    if not (sites := sites[:MAX_SITES]):
        raise NotFoundError(f"the collection {photos.name} has no site to draw")
    with rc_context(_STYLE):
        figure = Figure(figsize=(14, 5 * len(sites)), layout="constrained")
        rows = figure.subplots(len(sites), 2, squeeze=False, width_ratios=[5, 9])
        for site, (plan, tree) in zip(sites, rows, strict=True):
            title = f"{site.title}: {len(site.photos):,} photos"
            _draw_plan(plan, site, photos.points(site.id), _labels(site, 1), title)
            _draw_layers(tree, site, photos)
        save_figure(figure, target, force=force)


def plot_comparison(
    photos: PhotoCollection, site: Site, target: PathLike, *, force: bool = False
) -> None:
    """Draw one of the site's layers beside the paper's comparisons, at as many clusters."""
    if len(site.photos) > _MAX_COMPARED:
        raise UsageError(f"the comparison takes sites of up to {_MAX_COMPARED:,} photos")
    views = points_of(site.photos, site.viewing_distance)
    depth = min(range(1, len(site.layers)), key=lambda i: abs(len(site.layers[i]) - 6))
    count, cloud = len(site.layers[depth]), photos.points(site.id)
    unconstrained_depth = baselines.depth_of(baselines.unconstrained_tree(views))
    found = {
        f"Constrained, {len(site.layers)} layers": _labels(site, depth),
        f"Unconstrained, {unconstrained_depth} layers": baselines.unconstrained(views, count),
        "k-means": baselines.k_means(views, count),
        "Mean shift": baselines.mean_shift(views),
    }
    with rc_context(_STYLE):
        figure = Figure(figsize=(11, 10), layout="constrained")
        for axes, (name, labels) in zip(figure.subplots(2, 2).flat, found.items(), strict=True):
            _draw_plan(axes, site, cloud, labels, f"{name}: {labels.max() + 1} clusters")
        save_figure(figure, target, force=force)


def _labels(site: Site, depth: int) -> Ints:
    index = {path: i for i, cluster in enumerate(site.layers[depth]) for path in cluster.photos}
    return np.array([index[photo.path] for photo in site.photos])


def _colours(labels: Ints) -> np.ndarray:
    return colormaps["tab10"](labels % 10)


def _draw_plan(axes: Axes, site: Site, cloud: Points, labels: Ints, title: str) -> None:
    kept = np.argsort(-cloud.cameras, kind="stable")[:_MAX_POINTS]
    kept = kept[np.argsort(cloud.xyz[kept, 2])]
    axes.scatter(
        cloud.xyz[kept, 0], cloud.xyz[kept, 1], s=1.5, c=cloud.rgb[kept] / 300, linewidths=0
    )
    centers = np.array([photo.center[:2] for photo in site.photos])
    directions = np.array([photo.rotation[2][:2] for photo in site.photos])
    axes.quiver(
        *centers.T, *directions.T, color=_colours(labels), angles="xy", scale=20, width=0.004
    )
    axes.scatter(
        centers[:, 0], centers[:, 1], s=22, c=_colours(labels), edgecolors="white", linewidths=0.5
    )
    if len(doubtful := centers[[photo.doubtful for photo in site.photos]]):
        axes.scatter(
            doubtful[:, 0],
            doubtful[:, 1],
            s=110,
            fc="none",
            ec="black",
            linestyle=":",
            label="Doubtful pose",
        )
        axes.legend(loc="lower right")
    shown = np.vstack([centers, np.quantile(cloud.xyz[kept, :2], [0.03, 0.97], axis=0)])
    middle, half = (shown.min(axis=0) + shown.max(axis=0)) / 2, 0.56 * np.ptp(shown, axis=0).max()
    xlim, ylim = ((at - half, at + half) for at in middle)
    axes.set(xlim=xlim, ylim=ylim, aspect="equal", title=title)
    axes.tick_params(colors="grey")
    axes.spines[:].set_color("lightgrey")


def _draw_layers(axes: Axes, site: Site, photos: PhotoCollection) -> None:
    """Each cluster is a bar as wide as its photos, under its representative where that fits."""
    count, ids = len(site.photos), {photo.path: photo.id for photo in site.photos}
    branch = dict(zip(ids, _colours(_labels(site, 1)), strict=True))
    width = max(2.0 * len(site.layers), 9)
    for depth, layer in enumerate(site.layers):
        left = 0.0
        for cluster in layer:
            span = width * len(cluster.photos) / count
            colour = branch[cluster.representative] if depth else "dimgrey"
            gap = min(0.03, span / 8)
            axes.add_patch(Rectangle((left + gap, depth + 0.84), span - 2 * gap, 0.06, fc=colour))
            if span >= width / (3 * _MAX_THUMBNAILS):
                half, middle = min(span - 2 * gap, 1.04) / 2, left + span / 2
                picture = Image.open(io.BytesIO(photos.thumbnail(ids[cluster.representative])))
                cropped = ImageOps.fit(picture, (max(round(400 * half), 1), 156))
                axes.imshow(
                    cropped, extent=(middle - half, middle + half, depth + 0.8, depth + 0.02)
                )
            left += span
    sizes = " > ".join(f"{len(layer):,}" for layer in site.layers)
    axes.set(xlim=(0, width), ylim=(len(site.layers), 0), title=f"Layers of {sizes}")
    axes.set_axis_off()
