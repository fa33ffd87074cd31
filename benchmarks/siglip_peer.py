"""The usual recipe, timed: trimesh, 8 views from pyrender, and SigLIP in bfloat16 or int8.

Prints the CPU seconds a mesh, after the first, and the encoder's part of them.
"""

import os
import sys
import time
from pathlib import Path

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


def pretrained(dtype):
    checkpoint = SIGLIP.checkpoint
    return SiglipVisionModel.from_pretrained(
        checkpoint.repository, revision=checkpoint.revision, dtype=dtype, use_kernels=False
    )


def in_bfloat16(work):
    model = pretrained(torch.bfloat16)
    return torch.inference_mode()(lambda pixels: model(pixel_values=pixels.bfloat16()))


def in_int8(work):
    """Export with torch.onnx, and quantise the matrix products as ONNX Runtime's manual does."""
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    if not (graph := work / "stock-int8.onnx").exists():
        exported, example = work / "stock.onnx", torch.zeros(8, 3, SIGLIP.side, SIGLIP.side)
        model = pretrained(torch.float32)
        torch.onnx.export(model, (example,), exported, input_names=["pixels"], dynamo=False)
        quantize_dynamic(exported, graph, op_types_to_quantize=["MatMul"], per_channel=True)
        exported.unlink()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(graph, options)
    return lambda pixels: session.run(None, {"pixels": pixels.contiguous().numpy()})


def main(precision, work, *paths):
    import pyrender

    torch.set_num_threads(1)
    embed = {"bfloat16": in_bfloat16, "int8": in_int8}[precision](Path(work))
    renderer, spent = pyrender.OffscreenRenderer(SIGLIP.side, SIGLIP.side), []
    for path in paths:
        started = time.process_time()
        pixels = torch.from_numpy(np.stack(list(views(renderer, path)))).permute(0, 3, 1, 2)
        drawn = time.process_time()
        embed(pixels / 127.5 - 1)
        spent.append(time.process_time() - np.array([started, drawn]))
    print(*np.mean(spent[1:], axis=0))


if __name__ == "__main__":
    main(*sys.argv[1:])
