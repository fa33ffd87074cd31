"""Pictures of models from pyrender, which shares no code with Veduta's rasteriser."""

import contextlib
import io

import cv2
import numpy as np
from PIL import Image

from benchmarks import perspective
from veduta.demo.models import model


@contextlib.contextmanager
def opengl(side=perspective.SIZE):
    import pyrender

    renderer = pyrender.OffscreenRenderer(side, side)
    try:
        yield renderer
    finally:
        renderer.delete()


def photographed(name, rotation, distance=3.5):
    """Return a demo model's mask under `cam_from_model`, in perspective."""
    with opengl() as renderer:
        scene, camera = perspective.scene_of(model(name))
        return perspective.in_perspective(
            renderer, scene, camera, rotation.T * [1, -1, -1], distance
        )


def strokes(mask, width=3):
    """Return a mask's contours as a pen would draw them, from 0 to 1."""
    contours, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    ink = cv2.drawContours(np.zeros(mask.shape, np.uint8), contours, -1, 255, width, cv2.LINE_AA)
    return ink / 255


def encoded(pixels, kind="PNG"):
    out = io.BytesIO()
    Image.fromarray(np.clip(pixels, 0, 255).astype(np.uint8)).save(out, kind)
    return out.getvalue()


def dark_on_white(mask):
    return encoded(255 - 255 * mask)
