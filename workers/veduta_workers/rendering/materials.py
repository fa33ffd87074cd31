"""Textures and colours, through pyrender.

OpenGL draws the surface's own colours, unlit, and they tint the grey view. So a painted view is
framed and shaded like a grey one, and needs no normals and no consistent winding.
"""

import ctypes
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import RefusedError
from veduta_workers.geometry.mesh import Material, Part
from veduta_workers.geometry.normalise import Shape
from veduta_workers.rendering.shaded import CAMERA_DISTANCE, frame_view

_BRIGHTENING = 1.3
"""Grey views are darker than white, and would dull every colour."""
_GL_FROM_CAMERA = np.diag([1.0, -1.0, -1.0])
# An OpenGL context belongs to one thread, and a server's requests come on many.
_GL_THREAD = ThreadPoolExecutor(1, "opengl")


def paint(
    views: NDArray[np.uint8],
    shape: Shape,
    parts: Sequence[Part],
    cam_from_model: NDArray[np.floating],
) -> None:
    """Colour grey views (views, side, side, 4) in place. Raises RefusedError without OpenGL."""
    drawn = _GL_THREAD.submit(_colours, shape, parts, cam_from_model, views.shape[1]).result()
    # The background is transparent black, so the colours have premultiplied alpha.
    coverage = drawn[..., 3:]
    tints = np.where(coverage > 0, drawn[..., :3] / np.maximum(coverage, 1), 0.6)
    views[..., :3] = (views[..., :3] * tints * _BRIGHTENING).clip(0, 255)


def _colours(
    shape: Shape, parts: Sequence[Part], cam_from_model: NDArray[np.floating], side: int
) -> NDArray[np.uint8]:
    renderer = _renderer()
    import pyrender

    renderer.viewport_width = renderer.viewport_height = side
    scene = pyrender.Scene(bg_color=np.zeros(4))
    scene.add(pyrender.Mesh([_primitive(part, shape) for part in parts]))
    intrinsics = pyrender.IntrinsicsCamera(1, 1, 0, 0)
    camera, pictures = scene.add(intrinsics), []
    for rotation in np.asarray(cam_from_model, np.float64):
        framing = frame_view(shape.vertices, rotation)
        intrinsics.fx = intrinsics.fy = framing.focal * side
        intrinsics.cx, intrinsics.cy = framing.principal * side
        intrinsics.znear, intrinsics.zfar = 0.5, 4 * CAMERA_DISTANCE
        pose = np.eye(4)
        pose[:3, :3], pose[:3, 3] = rotation.T @ _GL_FROM_CAMERA, -rotation.T @ framing.translation
        scene.set_pose(camera, pose)
        flags = pyrender.RenderFlags
        pictures.append(renderer.render(scene, flags.FLAT | flags.RGBA | flags.SKIP_CULL_FACES)[0])
    return np.stack(pictures)


def _primitive(part: Part, shape: Shape) -> Any:
    import pyrender

    material, texture = part.material or Material(), None
    if material.texture is not None:
        # Where a texture is transparent the surface is still there, and is left white.
        rgb, alpha = material.texture[..., :3], material.texture[..., 3:] / np.float32(255)
        opaque = np.full_like(material.texture, 255)
        opaque[..., :3] = 255 - (255 - rgb) * alpha
        texture = pyrender.Texture(source=opaque, source_channels="RGBA")
    return pyrender.Primitive(
        positions=((part.vertices - shape.centre) / shape.radius)[part.faces.ravel()],
        texcoord_0=None if part.uv is None else part.uv.reshape(-1, 2),
        color_0=None if part.colors is None else part.colors.reshape(-1, 3) / 255,
        material=pyrender.MetallicRoughnessMaterial(
            baseColorFactor=np.array([*material.color, 1.0]), baseColorTexture=texture
        ),
    )


@cache
def _renderer() -> Any:
    os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        import pyrender
        from OpenGL.arrays import ArrayDatatype, ctypesparameters

        renderer = pyrender.OffscreenRenderer(1, 1)
    except Exception as error:  # Each driver and binding fails in a way of its own.
        raise RefusedError(
            f"--materials needs OpenGL, which does not start on this machine ({error}); "
            "install veduta[gl], and EGL with Mesa (on Debian: libegl1 libgl1-mesa-dri)"
        ) from error
    # The PyOpenGL that pyrender pins knows this type only by the name it had before Python 3.12.
    reference = type(ctypes.byref(ctypes.c_int()))
    ArrayDatatype.getRegistry().register(ctypesparameters.CtypesParameterHandler(), [reference])
    return renderer
