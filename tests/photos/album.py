"""Rendered photos, the odd files that come with real ones, and ways to read a result."""

import io
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw
from scipy.spatial.transform import Rotation

from benchmarks.pose_scores import camera_errors_deg
from veduta.demo.scene import Scene
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import PhotoRecipe
from veduta_workers.photos import methods
from veduta_workers.photos.camera_models import CameraModel, spherical_intrinsics, unproject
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


def sphere(one, width=1800):
    """An equirectangular panorama whose middle is the camera's view, from six faces of a cube."""
    size, side = np.array([width, width // 2]), width // 3
    xy = np.dstack(np.meshgrid(*map(np.arange, size))).reshape(-1, 2) + 0.5
    rays = unproject(xy, spherical_intrinsics(size), CameraModel.EQUIRECTANGULAR)
    pixels = np.zeros((len(rays), 3), np.uint8)
    turns = [(0, 0), (90, 0), (180, 0), (270, 0), (0, 90), (0, -90)]
    for turn in Rotation.from_euler("yx", turns, True).as_matrix():
        face = replace(one, rotation=turn @ one.rotation, focal_px=side / 2.1, size=(side, side))
        local = rays @ turn.T
        inside = local[:, 2] >= np.abs(local).max(axis=1)
        at = face.focal_px * local[:, :2] / np.maximum(local[:, 2:], 0.1) + side / 2 - 0.5
        at = at.reshape(*size[::-1], 2).astype("f4")
        pixels[inside] = cv2.remap(scene(0).picture(face), at, None, 1).reshape(-1, 3)[inside]
    return Image.fromarray(pixels.reshape(*size[::-1], 3))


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
    return camera_errors_deg(found, {n: (one.rotation, one.center) for n, one in truth.items()})


def colour_error(model, folder, image):
    """Compare the colours of a COLMAP image's points with its file's, where they project."""
    pixels = np.array(Image.open(folder / image.name).convert("RGB"), int)
    assert pixels.shape[:2] == (image.camera.height, image.camera.width)
    points = [model.point3D(seen.point3D_id) for seen in image.get_observation_points2D()]
    xy = np.array([image.project_point(point.xyz) for point in points]).astype(int)
    x, y = xy.clip(0, np.subtract(pixels.shape[1::-1], 1)).T
    return np.abs(pixels[y, x] - [point.color for point in points]).mean()
