"""SAM 2.1 tiny (Ravi et al. 2024): masks of what points or a box pick out in a picture."""

from collections.abc import Sequence
from functools import cache, partial
from typing import TYPE_CHECKING, Literal

import cv2
import numpy as np
from numpy.typing import NDArray

from veduta_workers.encoders.files import Checkpoint
from veduta_workers.encoders.runtime import built_graph, open_session

if TYPE_CHECKING:
    from onnx import ModelProto
    from onnxruntime import InferenceSession

    from veduta_workers.encoders.graph_builder import Weights

CHECKPOINT = Checkpoint(
    "facebook/sam2.1-hiera-tiny",
    "de431c4043854a71d8101e17995dfe596bf101a5",
    "48c14467e5cf9e51870511feb72c89688e82dd74523142c0538b663e193ac2a7",
    megabytes=156,
    alternative="",
)
SIDE = 512
"""Half the side that the model was trained at, for a quarter of the time."""
_POINT_LABELS, _BOX_LABELS = [1], [2, 3]


class Segmenter:
    """A picture (height, width, 3), encoded once for any number of prompts."""

    def __init__(self, rgb: NDArray[np.uint8], threads: int = 1) -> None:
        method = cv2.INTER_AREA if min(rgb.shape[:2]) > SIDE else cv2.INTER_LINEAR
        square = cv2.resize(rgb, (SIDE, SIDE), interpolation=method)
        maps = _session("encoder", threads).run(None, {"rgb": square[None]})
        self._maps = dict(zip(("embedding", "fine", "finest"), maps, strict=True))

    def masks(self, prompt: Sequence[float]) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        """Return four masks' logits (4, SIDE / 4, SIDE / 4) and their predicted IoUs (4,).

        The prompt is a point's x and y, or a box's four sides, as fractions of the picture.
        """
        points = np.array(prompt, np.float32).reshape(1, -1, 2)
        labels = np.array([_POINT_LABELS if len(prompt) == 2 else _BOX_LABELS], np.int64)
        inputs = self._maps | {"points": points, "labels": labels}
        logits, ious = _session("decoder", 1).run(None, inputs)
        return logits, ious[0]


@cache
def _session(part: Literal["encoder", "decoder"], threads: int) -> "InferenceSession":
    def write(weights: "Weights", int8: bool) -> "ModelProto":
        from veduta_workers.encoders.sam2_graph import decoder_graph, encoder_graph

        return (encoder_graph if part == "encoder" else decoder_graph)(weights, int8, SIDE)

    name = f"sam2-{CHECKPOINT.revision[:12]}/{part}-{SIDE}-{{}}-1.onnx"
    return open_session(partial(built_graph, CHECKPOINT, name, write), threads)
