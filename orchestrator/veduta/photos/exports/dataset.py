"""A dataset for Gaussian-splatting trainers and nerfstudio: undistorted pictures and cameras."""

import json
from collections.abc import Sequence
from functools import lru_cache, partial

import numpy as np

from veduta.outputs import Content, Output
from veduta.photos.exports.colmap import JPEG_QUALITY, doubtful_file
from veduta.photos.exports.names import flat_jpeg_names
from veduta.photos.exports.points import ply_bytes
from veduta.photos.exports.site import UNREAD, ExportedSite
from veduta.sources.request import PathLike
from veduta_schemas.errors import NotFoundError
from veduta_schemas.photos import Photo
from veduta_workers.io.images import encode_jpeg
from veduta_workers.photos.sfm.colmap_files import ColmapCamera, model_files
from veduta_workers.photos.sfm.reconstruction import Reconstruction
from veduta_workers.photos.sfm.undistortion import (
    Pinhole,
    pinholes_of,
    undistort_model,
    undistort_picture,
)

_POINTS_FILE = "points.ply"
_OPENGL_AXES = np.diag([1, -1, -1])
"""nerfstudio's cameras have y up, and look along -z."""


def export_dataset(export: ExportedSite, target: PathLike) -> Output:
    """Principal points are centred, because the original splatting trainer takes them to be."""
    export.check_images_folder(target)
    model, photos = export.full_size_model()
    rows = [row for row, _ in export.read_all(photos)]
    if len(rows) < 2:
        raise NotFoundError(
            f"the photos of site {export.name} have {UNREAD}; a dataset is made from their files"
        )
    export.warn([photos[row] for row in set(range(len(photos))) - set(rows)], f"{UNREAD}; left out")
    export.warn([photos[r] for r in rows if photos[r].doubtful], "doubtful pose; see doubtful.json")
    pinholes = [p for r in rows for p in pinholes_of(model, r, (photos[r].width, photos[r].height))]
    sources = [photos[pinhole.source] for pinhole in pinholes]
    names = flat_jpeg_names(
        (export.names[photo.path], p.face) for photo, p in zip(sources, pinholes, strict=True)
    )
    pixels = lru_cache(1)(lambda row: export.pixels(photos[row]))

    def picture(pinhole: Pinhole) -> bytes:
        return encode_jpeg(undistort_picture(pixels(pinhole.source), model, pinhole), JPEG_QUALITY)

    undistorted = undistort_model(model, pinholes)
    cameras = [ColmapCamera("PINHOLE", *p.size, (p.focal_px, *p.intrinsics[:3])) for p in pinholes]
    sparse = model_files(undistorted, cameras, [name.encode() for name in names])
    files: dict[str, Content] = {
        "transforms.json": _transforms(undistorted, cameras, names, sources),
        _POINTS_FILE: ply_bytes(undistorted),
        **doubtful_file(sources, names),
        **{f"sparse/0/{name}": data for name, data in sparse.items()},
        **{f"images/{n}": partial(picture, p) for n, p in zip(names, pinholes, strict=True)},
    }
    return Output.folder(target, files, kind="dataset")


def _transforms(
    model: Reconstruction,
    cameras: Sequence[ColmapCamera],
    names: Sequence[str],
    sources: Sequence[Photo],
) -> bytes:
    """The site's z is up, as nerfstudio's is, so both files of the dataset share its frame."""
    world_from_camera = np.tile(np.eye(4), (len(model), 1, 1))
    world_from_camera[:, :3, :3] = model.rotations.transpose(0, 2, 1) @ _OPENGL_AXES
    world_from_camera[:, :3, 3] = model.centers
    frames = [
        {
            "file_path": f"images/{names[row]}",
            "w": camera.width,
            "h": camera.height,
            **dict(zip(("fl_x", "fl_y", "cx", "cy"), camera.params, strict=True)),
            "transform_matrix": world_from_camera[row].tolist(),
            "colmap_im_id": row + 1,
            "photo_id": sources[row].id,
        }
        for row, camera in enumerate(cameras)
    ]
    transforms = {
        "camera_model": "PINHOLE",
        # Otherwise nerfstudio tilts the scene until the cameras' mean up is up.
        "orientation_override": "none",
        "applied_transform": np.eye(4)[:3].tolist(),
        "ply_file_path": _POINTS_FILE,
        "frames": frames,
    }
    return json.dumps(transforms, indent=1).encode() + b"\n"
