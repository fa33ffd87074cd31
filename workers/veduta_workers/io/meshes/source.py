"""A reader's input: a file's bytes, its side files, and the limits."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_schemas.limits import Limits

INCOMPLETE = "the download may be incomplete"

_MAX_TEXTURE_SIDE_PX = 1024
_ABSOLUTE = re.compile(r"/|[A-Za-z][A-Za-z0-9+.-]*:")


@dataclass(frozen=True)
class Source:
    """`materials` says whether colours and textures are wanted."""

    data: bytes
    limits: Limits
    side_files: Mapping[str, bytes]
    materials: bool
    _textures: dict[bytes, NDArray[np.uint8] | None] = field(default_factory=dict)

    def texture_file(self, reference: str, folder: str = "") -> NDArray[np.uint8] | None:
        """Return the texture that a file in `folder` names, or None if it is missing."""
        for name in candidate_paths(reference):
            if data := self.side_files.get(posixpath.normpath(posixpath.join(folder, name))):
                return self.texture(data)
        return None

    def texture(self, data: bytes) -> NDArray[np.uint8] | None:
        """Return (height, width, 4) RGBA, or None if it is damaged: the shape is still useful."""
        from veduta_workers.io.images.read import read_texture

        if data not in self._textures:
            try:
                self._textures[data] = read_texture(
                    data, self.limits, max_side=_MAX_TEXTURE_SIDE_PX
                )
            except InputError:
                self._textures[data] = None
        return self._textures[data]


def relative_name(reference: str) -> str | None:
    """Return a normalised relative path, or None for an absolute path or a URL."""
    path = reference.replace("\\", "/")
    if not path or "\0" in path or _ABSOLUTE.match(path):
        return None
    return posixpath.normpath(path)


def candidate_paths(reference: str) -> list[str]:
    """Return the paths to try for a material or texture: as written, then beside the mesh.

    Exporters often write the path that it had on the author's machine.
    """
    names = relative_name(reference), relative_name(re.split(r"[\\/]", reference)[-1])
    return [name for name in dict.fromkeys(names) if name and name not in (".", "..")]


def decoded_name(name: bytes) -> str:
    """Return a file name from inside a mesh as Python would list it from a folder."""
    return name.strip().strip(b'"').decode("utf-8", "surrogateescape")


def truncation_error(found: int, stated: int, things: str) -> InputError:
    """Return the error for a file that holds less than its header says."""
    return InputError(f"ends after {found:,} of its {stated:,} {things}; {INCOMPLETE}")
