"""Saving a Matplotlib figure as one of a command's outputs."""

import io
from pathlib import Path

from matplotlib.figure import Figure
from PIL import Image

from veduta.outputs import Output, check_file, write_outputs
from veduta.sources.request import PathLike
from veduta_schemas.errors import UsageError
from veduta_schemas.record import shown

_DPI = 110
_FORMATS = ("png", "jpg", "jpeg", "svg", "pdf")
_OLD_MARK = "Drawn by Veduta"
_OLD_FIELDS = {
    "PNG": {"Software", "Title", "dpi"},
    "JPEG": {"comment", "dpi", "jfif", "jfif_density", "jfif_unit", "jfif_version"},
}


def check_plot(target: PathLike, *, force: bool = False) -> None:
    """Raise what `save_figure` would raise, before the work that the plot shows."""
    _format_of(target)
    check_file(target, force=force or _is_old_plot(target))


def save_figure(figure: Figure, target: PathLike, *, force: bool = False) -> None:
    """Write a figure in the format that the name's suffix gives."""
    figure.savefig(data := io.BytesIO(), format=_format_of(target), dpi=_DPI)
    write_outputs(Output.file(target, data.getvalue()), force=force or _is_old_plot(target))


def _format_of(target: PathLike) -> str:
    format = Path(target).suffix.lower().removeprefix(".")
    if format not in _FORMATS:
        raise UsageError(f"{shown(str(target))}: end a plot's name in .png, .jpg, .svg or .pdf")
    return format


def _is_old_plot(target: PathLike) -> bool:
    """Recognise a picture by release 0.1.0, which kept no record but marked the metadata.

    An editor may keep the mark, but it also adds or drops other fields.
    """
    if not Path(target).is_file():
        return False
    try:
        with Image.open(target, formats=list(_OLD_FIELDS)) as image:
            marked = image.info.get("Title", image.info.get("comment"))
            has_mark = marked in (_OLD_MARK, _OLD_MARK.encode())
            return has_mark and image.info.keys() == _OLD_FIELDS.get(str(image.format))
    except (OSError, Image.DecompressionBombError):
        return False
