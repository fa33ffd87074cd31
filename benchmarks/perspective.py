"""Random perspective silhouettes from pyrender, which shares no code with Veduta's rasteriser."""

import os

import numpy as np
from scipy.spatial.transform import Rotation

os.environ.setdefault("PYOPENGL_PLATFORM", "egl")

SIZE = 384
DISTANCES = (2.5, 5.0)
"""From the camera to the middle of the model's bounding box, in radii of the model."""


def scene_of(mesh, both_sides=True):
    """Return a scene that holds the mesh in the unit ball, and the node of its camera."""
    import pyrender

    points = mesh.vertices - (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    points /= np.linalg.norm(points, axis=1).max()
    scene = pyrender.Scene()
    # pyrender's depth pass culls back faces whatever its flags say, so each face is given twice.
    faces = np.vstack([mesh.faces, mesh.faces[:, ::-1]]) if both_sides else mesh.faces
    scene.add(pyrender.Mesh([pyrender.Primitive(points, indices=faces)]))
    return scene, scene.add(pyrender.OrthographicCamera(1, 1, znear=0.5, zfar=7))


def silhouette(renderer, scene, camera, model_from_gl, distance, target=(0, 0, 0)):
    """Return the mask seen by a camera turned by a rotation (3, 3), in OpenGL's axes."""
    import pyrender

    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = model_from_gl, distance * model_from_gl[:, 2] + target
    scene.set_pose(camera, pose)
    return renderer.render(scene, pyrender.RenderFlags.DEPTH_ONLY) > 0


def in_perspective(renderer, scene, camera, model_from_gl, distance):
    """Return `silhouette` through a lens that just takes in the unit ball."""
    import pyrender

    camera.camera = pyrender.PerspectiveCamera(2.1 * np.arcsin(1 / distance), 0.5, 7)
    return silhouette(renderer, scene, camera, model_from_gl, distance)


def random_outlines(renderer, mesh, count, seed):
    """Return black-on-white pictures (count, size, size) from any side, roll and distance."""
    rng = np.random.default_rng(seed)
    scene, camera = scene_of(mesh)
    masks = [
        in_perspective(renderer, scene, camera, rotation, rng.uniform(*DISTANCES))
        for rotation in Rotation.random(count, rng).as_matrix()
    ]
    return np.where(masks, 0, 255).astype(np.uint8)
