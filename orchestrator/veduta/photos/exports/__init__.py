"""A site in other programs' formats."""

from veduta.photos.exports.formats import ExportFormat
from veduta.photos.exports.names import relative_names

__all__ = ["ExportFormat", "relative_names"]
