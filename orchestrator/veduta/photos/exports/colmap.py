"""A COLMAP model that fits the photos' files as COLMAP reads them, which is without turning."""

import json
from collections.abc import Sequence
from functools import partial

from veduta.outputs import Content, Output
from veduta.photos.exports.names import names_below_shared_folder, nested_names, shared_folder
from veduta.photos.exports.site import UNREAD, ExportedSite
from veduta.sources.request import PathLike
from veduta_schemas.locations import encode_path
from veduta_schemas.photos import Photo
from veduta_workers.io.images import encode_jpeg
from veduta_workers.io.images.read import stored_orientation
from veduta_workers.photos.sfm.colmap_files import is_mirrored, model_files, unturned

JPEG_QUALITY = 95
_READ_BY_COLMAP = ("JPEG", "PNG", "TIFF")


def export_colmap(export: ExportedSite, target: PathLike) -> Output:
    """COLMAP takes one image folder, so unless it can read all photos in place, all are written."""
    model, photos = export.full_size_model()
    found = {row: _orientation(photos[row], data, export) for row, data in export.read_all(photos)}
    paths = [export.os_path(photo) for photo in export.site.photos]
    relative = names_below_shared_folder(paths)
    names = [relative[export.os_path(photo)] for photo in photos]
    files: dict[str, Content] = {}
    in_place = (found[row] and export.is_on_disk(photos[row]) for row in found)
    if not (shared_folder(paths) and all(in_place)):
        export.check_images_folder(target)
        names = nested_names(
            name if found.get(row, 1) and photos[row].time_s is None else f"{name}.jpg"
            for row, name in enumerate(names)
        )
        for row, orientation in found.items():
            content = export.read if orientation else partial(_upright_jpeg, export)
            files[f"images/{names[row]}"] = partial(content, photos[row])
    orientations = [found.get(row) or 1 for row in range(len(photos))]
    export.warn(
        [photo for row, photo in enumerate(photos) if row not in found],
        f"{UNREAD}, so the camera is that of the upright picture",
    )
    export.warn(
        [photo for photo, one in zip(photos, orientations, strict=True) if is_mirrored(one)],
        "stored mirrored, so the camera has a negative focal length; `--dataset` has none such",
    )
    model, cameras = unturned(model, [(p.width, p.height) for p in photos], orientations)
    files |= model_files(model, cameras, list(map(encode_path, names)))
    return Output.folder(target, files | doubtful_file(photos, names), kind="colmap")


def doubtful_file(photos: Sequence[Photo], names: Sequence[str]) -> dict[str, bytes]:
    """Return the list of images whose poses are doubtful, if there are any."""
    doubtful = [name for photo, name in zip(photos, names, strict=True) if photo.doubtful]
    return {"doubtful.json": json.dumps(doubtful, indent=1).encode() + b"\n"} if doubtful else {}


def _orientation(photo: Photo, data: bytes, export: ExportedSite) -> int | None:
    """Return None if the photo must be converted. No camera model fits a turned panorama."""
    orientation = stored_orientation(data, _READ_BY_COLMAP, export.limits)
    return None if photo.camera_model == "EQUIRECTANGULAR" and orientation != 1 else orientation


def _upright_jpeg(export: ExportedSite, photo: Photo) -> bytes:
    return encode_jpeg(export.pixels(photo), JPEG_QUALITY)
