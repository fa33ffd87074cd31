"""USD and USDZ, through OpenUSD in a child process."""

import json
import posixpath

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import InputError
from veduta_workers.io.meshes.converter import convert, read_converted
from veduta_workers.io.meshes.scene import Scene
from veduta_workers.io.meshes.source import Source
from veduta_workers.io.meshes.zip_package import ZipPackage, member_key

_LAYER = r".*\.usd[ac]?"


def read(source: Source) -> Scene:
    """A package's layers are written under numbered names, so that no name of its own is a path."""
    package = None
    if source.data.startswith(b"PK"):
        package = ZipPackage(source.data, source.limits, "USDZ")
        layers = {name: package.read(name) for name in package.matching(_LAYER)}
    else:
        layers = {"model.usd": source.data}
    if not layers or not next(iter(layers.values())).startswith((b"#usda", b"PXR-USDC")):
        raise InputError("is not a USD file")
    files = {f"{number}.usd": data for number, data in enumerate(layers.values())}
    files["layers.json"] = json.dumps(list(layers)).encode()

    def texture_file(name: str) -> NDArray[np.uint8] | None:
        if package is None:
            return source.texture_file(name)
        key = member_key(posixpath.normpath(name))
        return source.texture(package.read(key)) if key in package else None

    return read_converted(source, convert(source, "USD", files, "pxr"), texture_file)
