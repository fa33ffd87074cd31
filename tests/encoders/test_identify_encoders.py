"""The graphs of SAM 2.1 and DINOv2 against transformers' recorded output."""

import numpy as np
from onnxruntime import InferenceSession
from safetensors.numpy import load_file

from encoders.identify_reference import BOX, POINT, RECORDED, small_and_large
from veduta_workers.encoders import dinov2
from veduta_workers.encoders.dinov2_graph import patch_graph
from veduta_workers.encoders.patches import to_patches
from veduta_workers.encoders.sam2 import Segmenter


def test_int8_masks_agree_with_the_reference():
    segmenter = Segmenter(small_and_large()[1])
    masks = np.stack([segmenter.masks(prompt)[0][1:] > 0 for prompt in (POINT, BOX)])
    reference = np.load(RECORDED)["masks"]
    overlaps = (masks & reference).sum(axis=(2, 3)) / (masks | reference).sum(axis=(2, 3))
    assert np.median(overlaps, axis=1).min() > 0.95


def test_the_float32_patch_features_are_the_reference(monkeypatch):
    weights = load_file(dinov2.CHECKPOINT.weights())
    graph = patch_graph(weights.__getitem__, False, dinov2.GRID, dinov2.LAYERS)
    monkeypatch.setattr(dinov2, "_session", lambda: InferenceSession(graph.SerializeToString()))
    patches = to_patches(small_and_large()[0], dinov2.PATCH)
    tokens = dinov2.embed_patches(patches, np.arange(len(patches)))[-1, ::16]
    reference = np.load(RECORDED)["tokens"].astype(np.float32)
    assert ((tokens * reference).sum(axis=1) / np.linalg.norm(reference, axis=1)).min() > 0.999
