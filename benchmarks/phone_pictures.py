"""Pictures like a phone's of a printed part on a desk, drawn by pyrender from a seed."""

import colorsys
import os

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

os.environ.setdefault("PYOPENGL_PLATFORM", "egl")

WIDTH, HEIGHT = 640, 480


def phone_picture(renderer, mesh, seed, colours=None):
    """Return a JPEG of the part, lying as it is stored (Z up) or on another side of its box.

    `colours` are RGB from 0 to 1 for each face. Without them, the part has one colour at random.
    """
    rng = np.random.default_rng(seed)
    points = mesh.vertices - (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    points /= np.linalg.norm(points, axis=1).max()
    if rng.random() < 0.3:
        points = Rotation.create_group("O")[int(rng.integers(24))].apply(points)
    sun = np.array([*rng.uniform(-0.8, 0.8, 2), 1])
    shadow = points - np.outer(points[:, 2] - points[:, 2].min(), sun)
    camera = _camera(rng)
    part, covered = _draw(renderer, points, mesh.faces, camera, sun, rng, colours)
    shaded = _draw(renderer, shadow, mesh.faces, camera, sun, rng)[1]
    shade = cv2.GaussianBlur(shaded.astype(np.float32), (0, 0), rng.uniform(2, 10))
    desk = _desk(rng) * (1 - rng.uniform(0.1, 0.45) * shade[..., None])
    picture = np.where(covered[..., None], part, desk).astype(np.float32)
    picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.6, 1.4))
    picture = picture * (1 + 0.1 * _noise(rng, 2, 2)) * rng.uniform(0.92, 1.08, 3)
    picture += rng.standard_normal(picture.shape, np.float32) * rng.uniform(1, 5)
    quality = [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(70, 95))]
    return cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8), quality)[1].tobytes()


def _camera(rng):
    """Return a pose 25 to 80 degrees above the desk, a little rolled and off centre."""
    angles = [rng.uniform(0, 360), rng.uniform(10, 65), rng.normal(0, 6)]
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_euler("ZXZ", angles, degrees=True).as_matrix()
    pose[:3, 3] = pose[:3, :3] @ [*rng.uniform(-0.25, 0.25, 2), rng.uniform(2.8, 5)]
    return pose


def _draw(renderer, points, faces, pose, sun, rng, colours=None):
    import pyrender

    corners = points[np.vstack([faces, faces[:, ::-1]])]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals /= np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30
    colour = colorsys.hsv_to_rgb(rng.random(), rng.choice([0.05, 0.7, 0.9]), rng.uniform(0.1, 0.8))
    at_corners = None
    if colours is not None:  # pyrender takes linear light, and OpenCV will write BGR.
        colour, at_corners = (1, 1, 1), np.vstack([colours[:, ::-1]] * 2).repeat(3, axis=0) ** 2.2
    material = pyrender.MetallicRoughnessMaterial(
        baseColorFactor=[*colour, 1.0], metallicFactor=0.0, roughnessFactor=rng.uniform(0.4, 0.9)
    )
    part = pyrender.Primitive(
        corners.reshape(-1, 3), normals.repeat(3, axis=0), color_0=at_corners, material=material
    )
    scene = pyrender.Scene(ambient_light=np.full(3, rng.uniform(0.1, 0.3)))
    scene.add(pyrender.Mesh([part]))
    scene.add(pyrender.PerspectiveCamera(np.radians(50), 0.5, 10), pose=pose)
    light = np.eye(4)
    light[:3, :3] = Rotation.align_vectors([sun], [[0, 0, 1]])[0].as_matrix()
    scene.add(pyrender.DirectionalLight(intensity=rng.uniform(1.5, 2.5)), pose=light)
    scene.add(pyrender.DirectionalLight(intensity=0.5), pose=pose)
    rgb, depth = renderer.render(scene)
    return rgb, depth > 0


def _desk(rng):
    """Paper, wood or cork."""
    tone = np.array(colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.35), rng.uniform(0.4, 0.95)))
    grain = [0.01 * _noise(rng, 60, 80), 0.09 * _noise(rng, 90, 5), 0.1 * _noise(rng, 120, 160)]
    return 255 * tone * (1 + grain[rng.integers(3)])


def _noise(rng, rows, columns):
    coarse = rng.standard_normal((rows, columns), np.float32)
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)[..., None]
