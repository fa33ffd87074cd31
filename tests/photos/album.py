"""Rendered photos, the odd files that come with real ones, and ways to read a result."""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from benchmarks.pose_scores import pair_error_deg
from veduta.demo.scene import Scene
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoRecipe
from veduta_workers.photos import methods
from veduta_workers.photos.features.base import Features

SIZE = (560, 420)
ARC_DEG = 100

scene = cache(Scene)


def shot(number, seed=0, arc_deg=ARC_DEG):
    return scene(seed).shot(number, arc_deg, SIZE)


def write(folder, numbers, seed=0, exif=True):
    """Return the true cameras by file name."""
    shots = scene(seed).write(folder, [shot(number, seed) for number in numbers], exif)
    return {path.name: one for path, one in shots.items()}


def picture(one, seed=0):
    return Image.fromarray(scene(seed).picture(one))


def turned(one, degrees):
    """The same camera, turned to the right on the spot."""
    return replace(one, rotation=one.rotation @ Rotation.from_euler("z", degrees, True).as_matrix())


def jpeg(image, **options):
    file = io.BytesIO()
    image.save(file, "JPEG", quality=90, **options)
    return file.getvalue()


def features(image):
    return Features.from_arrays(methods.extract(PhotoRecipe(), jpeg(image), Limits()).arrays)


def panorama(one, degrees, width, height):
    """A cylindrical panorama about the camera's own vertical, stitched from narrow views."""
    focal_px, strips = width / np.radians(degrees), []
    count = degrees // 20
    for turn in (np.arange(count) - (count - 1) / 2) * 20:
        rotation = Rotation.from_euler("y", -turn, True).as_matrix() @ one.rotation
        view = replace(one, rotation=rotation, focal_px=focal_px, size=(width // 2, height + 20))
        angle, rise = np.meshgrid(
            (np.arange(width // count) + 0.5 - width // count / 2) / focal_px,
            np.arange(height) + 0.5 - height / 2,
        )
        x = focal_px * np.tan(angle) + view.size[0] / 2 - 0.5
        y = rise / np.cos(angle) + view.size[1] / 2 - 0.5
        pixels = scene(0).picture(view)
        strips.append(cv2.remap(pixels, x.astype("f4"), y.astype("f4"), cv2.INTER_LINEAR))
    return Image.fromarray(np.hstack(strips))


def screenshot(photo):
    """A web page with the photo in its top left corner."""
    page = Image.new("RGB", (1000, 640), "white")
    draw = ImageDraw.Draw(page)
    draw.rectangle((0, 0, 1000, 40), (40, 44, 60))
    for row in range(20):
        draw.text(
            (620, 60 + 26 * row), f"Comment {row * 7919}: a fine square", "black", font_size=16
        )
    page.paste(photo, (20, 56))
    return page


def by_name(photos):
    return {Path(photo.path).name: photo for photo in photos}


def errors_deg(site, truth):
    """Return each photo's median error in pose, relative to the others."""
    found = {n: (np.array(p.rotation), np.array(p.center)) for n, p in by_name(site.photos).items()}
    true = {
        name: (truth[name].rotation, truth[name].center) for name in found.keys() & truth.keys()
    }
    return {
        a: np.median(
            [pair_error_deg((found[a], found[b]), (true[a], true[b])) for b in true if b != a]
        )
        for a in true
    }
