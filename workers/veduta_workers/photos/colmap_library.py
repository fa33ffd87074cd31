"""The only import of pycolmap, which has no wheel for some platforms."""

from veduta_schemas.errors import MissingExtraError

try:
    import pycolmap
except ImportError as error:
    raise MissingExtraError(
        f"camera poses need pycolmap, which could not be loaded ({error}). It has wheels for Linux "
        "and Windows on x86-64 and for macOS on arm64; elsewhere, build it from COLMAP's source"
    ) from error

__all__ = ["pycolmap"]
