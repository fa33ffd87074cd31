"""The usual recipe, timed: trimesh, 8 views from pyrender, and transformers' SigLIP in bfloat16.

Prints the CPU seconds a mesh, after the first, and the encoder's part of them.
"""

import os
import sys
import time

import numpy as np
import torch
import trimesh
from scipy.spatial.transform import Rotation
from transformers import SiglipVisionModel

from veduta_workers.encoders.siglip import SIGLIP

os.environ.setdefault("PYOPENGL_PLATFORM", "egl")


def views(renderer, path):
    import pyrender

    mesh = trimesh.load(path, force="mesh")
    mesh.apply_translation(-mesh.bounds.mean(axis=0))
    mesh.apply_scale(2 / mesh.scale)
    scene = pyrender.Scene(ambient_light=[0.2] * 3)
    scene.add(pyrender.Mesh.from_trimesh(mesh, smooth=False))
    camera = scene.add(pyrender.PerspectiveCamera(0.55))
    scene.add(pyrender.DirectionalLight(intensity=2), parent_node=camera)
    for azimuth in range(0, 360, 45):
        pose = np.eye(4)
        pose[:3, :3] = Rotation.from_euler("YX", [azimuth, -25], degrees=True).as_matrix()
        pose[:3, 3] = 4 * pose[:3, 2]
        scene.set_pose(camera, pose)
        yield renderer.render(scene)[0]


def main(paths):
    import pyrender

    torch.set_num_threads(1)
    model = SiglipVisionModel.from_pretrained(
        SIGLIP.checkpoint.repository,
        revision=SIGLIP.checkpoint.revision,
        dtype=torch.bfloat16,
        use_kernels=False,
    )
    renderer, spent = pyrender.OffscreenRenderer(SIGLIP.side, SIGLIP.side), []
    for path in paths:
        started = time.process_time()
        pixels = torch.from_numpy(np.stack(list(views(renderer, path)))).permute(0, 3, 1, 2)
        drawn = time.process_time()
        with torch.inference_mode():
            model(pixel_values=(pixels / 127.5 - 1).bfloat16())
        spent.append(time.process_time() - np.array([started, drawn]))
    print(*np.mean(spent[1:], axis=0))


if __name__ == "__main__":
    main(sys.argv[1:])
