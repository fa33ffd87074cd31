"""Recall-precision plots, as in figures 7 to 16 of Filali Ansary et al. (2006)."""

from collections import defaultdict
from collections.abc import Iterable
from math import ceil, sqrt

from matplotlib import colormaps
from matplotlib.figure import Figure

from veduta.figures import save_figure
from veduta.sources.request import PathLike
from veduta_schemas.evaluation import Curve

_MAX_PANELS = 100


def plot_curves(curves: Iterable[Curve], target: PathLike, *, force: bool = False) -> None:
    """Draw a panel a class, for the first hundred, and a line for each number of pictures."""
    by_name = defaultdict(list)
    for curve in curves:
        by_name[curve.name].append(curve)
    names = list(by_name)[:_MAX_PANELS]
    across = max(ceil(sqrt(len(names) * 1.4)), 1)
    down = max(ceil(len(names) / across), 1)
    figure = Figure(figsize=(2.4 * across + 1.6, 2.1 * down + 0.5), layout="constrained")
    lines = {}
    for place, name in enumerate(names, 1):
        panel = figure.add_subplot(down, across, place, xlim=(0, 1), ylim=(0, 1.03))
        panel.set_title(name[:28], fontsize=10, parse_math=False)
        panel.grid(alpha=0.3)
        for curve in by_name[name]:
            colour = colormaps["viridis"](max(curve.pictures - 1, 0) / 4.5)
            label = {0: "a mesh", 1: "1 picture"}.get(curve.pictures, f"{curve.pictures} pictures")
            (lines[label],) = panel.plot(curve.recall, curve.precision, color=colour)
    figure.legend(lines.values(), lines, loc="outside right upper", frameon=False)
    figure.supxlabel("Recall")
    figure.supylabel("Precision")
    save_figure(figure, target, force=force)
