"""Saving a plot."""

import os
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from veduta.pipeline.request import PathLike
from veduta_schemas.errors import UsageError

_MARK = "Drawn by Veduta"
_MARKING: dict[str, dict[str, Any]] = {
    **{suffix: {"metadata": {"Title": _MARK}} for suffix in (".png", ".svg", ".pdf")},
    **{suffix: {"pil_kwargs": {"comment": _MARK}} for suffix in (".jpg", ".jpeg")},
}


def save_figure(figure: Figure, target: PathLike) -> None:
    """Replace only an earlier plot: `--plot *.jpg` would otherwise draw over a photo."""
    path = Path(target)
    if path.suffix.lower() not in _MARKING:
        raise UsageError(f"{os.fspath(target)}: end a plot's name in .png, .jpg, .svg or .pdf")
    if path.is_file() and (held := path.read_bytes()) and _MARK.encode() not in held:
        raise UsageError(f"{os.fspath(target)} is there already, and is not a plot; name another")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110, **_MARKING[path.suffix.lower()])
