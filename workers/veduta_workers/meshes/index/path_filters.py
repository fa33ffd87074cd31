"""Choosing a collection's paths by their folder, or by part of their name."""

import difflib
from collections.abc import Sequence
from functools import cached_property

import numpy as np
from anyascii import anyascii
from numpy.typing import NDArray

from veduta_schemas.archive_paths import as_folder, is_archive
from veduta_schemas.errors import NotFoundError
from veduta_schemas.locations import decode_path
from veduta_schemas.record import shown
from veduta_workers.storage.paths import Paths
from veduta_workers.text.words import SourceRoots

_SUGGESTED = 3


class PathFilters:
    """An archive counts as a folder. Each list of names is built when it is first needed."""

    def __init__(self, paths: Paths, sources: Sequence[str]) -> None:
        self._paths = paths
        self._sources = [source.rstrip("/") for source in sources]
        self._roots = SourceRoots(sources)

    def under(self, folder: str) -> NDArray[np.bool_]:
        """Tell which paths lie in the folders that `locations` finds."""
        inside = np.zeros(len(self._paths), bool)
        for location in self.locations(folder):
            inside[self._paths.places_under(location)] = True
        return inside

    def locations(self, folder: str) -> list[str]:
        """Find a folder by its whole path or its path from a source; else by the end of its path.

        Only the last ignores letter case and accents.
        """
        exact = [folder, *(f"{source}{s}{folder}" for source in self._sources for s in ("/", "!/"))]
        found = [location for location in exact if len(self._paths.places_under(location))]
        wanted = _folded(as_folder(folder)).rstrip("/")
        found = found or [at for at, key in self._folders.items() if key.endswith(f"/{wanted}")]
        if not found:
            raise NotFoundError(
                f"no model of the collection lies under {shown(folder)}{self._near(wanted)}"
            )
        return found

    def folders(self, part: str) -> list[str]:
        """List the folders whose `label` holds `part`, the shallowest first."""
        wanted = _folded(part)
        found = [at for at, label in self._labels.items() if wanted in label]
        return sorted(found, key=lambda at: (at.count("/"), at))

    def label(self, folder: str) -> str:
        """Return a short name that `locations` accepts."""
        return shown(self._roots.relative(f"{folder}{'!' * is_archive(folder)}/")).rstrip("!/")

    def containing(self, part: str) -> NDArray[np.bool_]:
        """Tell which paths hold a string below their source, whatever its case and accents."""
        wanted = _folded(part)
        return np.fromiter((wanted in name for name in self._names), bool, len(self._names))

    def _near(self, wanted: str) -> str:
        by_name = {key.rpartition("/")[2]: at for at, key in self._folders.items()}
        near = difflib.get_close_matches(wanted.rpartition("/")[2], by_name, _SUGGESTED)
        labels = [label for name in near if (label := self.label(by_name[name]))]
        return f"; did you mean {' or '.join(labels)}?" if labels else ""

    @cached_property
    def _names(self) -> list[str]:
        return [_folded(self._roots.relative(path)) for path in self._paths]

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {at: _folded(label) for at in self._folders if (label := self.label(at))}

    @cached_property
    def _folders(self) -> dict[str, str]:
        """Every folder at or below a source, with its path as it is compared."""
        found: dict[str, str] = {}
        for parent in dict.fromkeys(path.rpartition(b"/")[0] for path in self._paths):
            folder = decode_path(parent)
            source = self._roots.source_of(f"{folder}/")
            while len(folder) >= len(source) and folder:
                folder = folder[:-1] if folder[-1] == "!" and is_archive(folder[:-1]) else folder
                if folder in found:
                    break
                found[folder] = _folded(as_folder(folder))
                folder = folder.rpartition("/")[0]
        return found


def _folded(text: str) -> str:
    return anyascii(text).lower()
