"""A stand-in for a photo of a model: painted, on a table top, a little soft and grainy."""

import cv2
import numpy as np

from veduta_workers.geometry.mesh import Mesh
from veduta_workers.geometry.viewpoints import look_from
from veduta_workers.io.images import encode_jpeg
from veduta_workers.rendering.shaded import as_rgba, render_shaded

_SIDE, _HEIGHT, _WIDTH = 440, 540, 720
_PAINT = np.array([1.45, 0.62, 0.36])
_TABLE = np.array([226, 221, 210])


def photo_of(mesh: Mesh) -> bytes:
    """Return a JPEG of a model whose Y is up."""
    cam_from_model = look_from([-0.55, 0.42, 1], [0.06, 1, 0])
    view = as_rgba(render_shaded(mesh.vertices, mesh.faces, cam_from_model[None], _SIDE))[0]
    margins = ((_HEIGHT - _SIDE) // 2,) * 2, ((_WIDTH - _SIDE) // 2,) * 2, (0, 0)
    pixels = np.pad(view, margins).astype(np.float32)
    cover = pixels[..., 3:] / 255
    shadow = cv2.GaussianBlur(np.roll(cover, (14, 12), (0, 1)), (0, 0), 14)[..., None]
    ground = _TABLE * np.linspace(1.04, 0.92, _HEIGHT)[:, None, None] * (1 - 0.16 * shadow)
    picture = cv2.GaussianBlur(cover * pixels[..., :3] * _PAINT + (1 - cover) * ground, (0, 0), 0.7)
    grain = np.random.default_rng(0).normal(0, 2, picture.shape)
    return encode_jpeg((picture + grain).clip(0, 255).astype(np.uint8))
