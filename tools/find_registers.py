"""Find the patch positions that a SigLIP encoder uses as registers, and write their table.

They are the blank patches that receive the most attention, over all layers and heads, on pictures
of random grey ellipses on white.
"""

import argparse
import json

import cv2
import numpy as np
import onnx
import onnxruntime
from numpy.typing import NDArray
from scipy.special import softmax

from veduta_workers.encoders.graph import HEADS
from veduta_workers.encoders.patches import to_patches
from veduta_workers.encoders.registry import DEFAULT_ENCODER, find_encoder
from veduta_workers.encoders.siglip import Siglip

PICTURES = 96
REGISTERS = 40


def random_ellipses(rng: np.random.Generator, side: int) -> NDArray[np.uint8]:
    picture = np.full((side, side, 3), 255, np.uint8)
    for _ in range(rng.integers(2, 7)):
        centre, radii = rng.uniform(0.25, 0.75, 2) * side, rng.uniform(0.02, 0.3, 2) * side
        grey = (int(rng.integers(50, 200)),) * 3
        cv2.ellipse(picture, (centre, 2 * radii, rng.uniform(0, 180)), grey, -1, cv2.LINE_AA)
    return picture


def queries_and_keys(encoder: Siglip) -> onnxruntime.InferenceSession:
    """Return the image tower, changed to output each layer's queries and keys in turn."""
    model = onnx.load(encoder.graph_file("image", int8=True))
    del model.graph.output[:]
    for node in model.graph.node:
        if node.op_type == "MultiHeadAttention":
            model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.input[:2])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def find_registers(encoder: Siglip, pictures: int = PICTURES) -> list[int]:
    """Return positions in descending order of the mean attention that they receive when blank."""
    session, rng = queries_and_keys(encoder), np.random.default_rng(0)
    attention, blank = [], []
    for _ in range(pictures):
        patches = to_patches(random_ellipses(rng, encoder.side))
        inputs = {"patches": patches[None], "positions": np.arange(len(patches))[None]}
        outputs = np.reshape(session.run(None, inputs), (-1, 2, len(patches), HEADS, 64))
        queries, keys = outputs.transpose(1, 0, 3, 2, 4)
        logits = queries @ keys.swapaxes(2, 3) / np.float32(np.sqrt(keys.shape[-1]))
        attention.append(softmax(logits, axis=-1).mean(axis=(0, 1, 2)))
        blank.append(patches.min(axis=1) == 255)
    received = np.sum(attention, axis=0, where=blank) / (np.sum(blank, axis=0) + 1)
    return np.argsort(-received)[:REGISTERS].tolist()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("encoder", nargs="?", default=DEFAULT_ENCODER)
    chosen = find_encoder(parser.parse_args().encoder)
    if not isinstance(chosen, Siglip):
        parser.error(f"{chosen.name} is not a SigLIP encoder")
    chosen.registers_file.write_text(json.dumps(find_registers(chosen)) + "\n")
    print(f"Wrote {chosen.registers_file}")
