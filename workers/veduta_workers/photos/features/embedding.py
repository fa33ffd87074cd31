"""A photo's embedding, for search by words and by a similar picture."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from veduta_workers.encoders.base import Encoder


def embed_photo(encoder: Encoder, rgb: NDArray[np.uint8], threads: int = 1) -> NDArray[np.float32]:
    """Embed the whole picture stretched square, which is how SigLIP was trained."""
    square = Image.fromarray(rgb).resize((encoder.side, encoder.side), Image.Resampling.BICUBIC)
    return encoder.embed_image(np.asarray(square), threads)


def quantised(vectors: NDArray[np.floating]) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Return vectors (..., dimensions) as int8, and the factor that gives each a length of 1."""
    codes = np.rint(127 * vectors / np.abs(vectors).max(axis=-1, keepdims=True))
    return codes.astype(np.int8), np.float32(1) / np.linalg.norm(codes, axis=-1).astype(np.float32)
