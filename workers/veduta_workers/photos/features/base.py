"""The interfaces of local feature extractors and global descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_STORED_NAMES = {"grey_thumbnail": "glance"}
"""The arrays that format 1 stores under another name."""


@dataclass(frozen=True)
class Features:
    """A photo's local features. Pixel (0, 0) is the corner of the upright picture.

    Lengths are in working pixels: those of the resized picture that the extractor looked at.
    """

    size: NDArray[np.float64]
    """The picture's (width, height), which need not be whole numbers."""
    xy: NDArray[np.float32]
    """Shape (features, 2): the keypoints, the largest scale first."""
    angles: NDArray[np.uint8]
    """Shape (features,): each keypoint's orientation, in 256ths of a full circle."""
    descriptors: NDArray[np.uint8]
    """Shape (features, dimensions)."""
    colours: NDArray[np.uint8]
    """Shape (features, 3)."""
    grey_thumbnail: NDArray[np.uint8]
    """The whole picture, at most 96 pixels a side. It tells copies from watermarked photos."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "Features":
        """Pick the features out of a photo's stored arrays."""
        return cls(**{f.name: arrays[_STORED_NAMES.get(f.name, f.name)] for f in fields(cls)})

    def to_arrays(self) -> dict[str, NDArray]:
        return {_STORED_NAMES.get(name, name): array for name, array in vars(self).items()}


class FeatureExtractor(Protocol):
    """Detects and describes keypoints."""

    max_side: int
    """Pictures are decoded to at most this many pixels a side."""

    def extract(self, rgb: NDArray[np.uint8], full_size: tuple[int, int]) -> Features:
        """Describe an upright picture (height, width, 3) of a file that is (width, height)."""


class GlobalDescriptor(Protocol):
    """Sums a photo up in one vector, for image retrieval by cosine similarity."""

    length: int

    def describe(self, rgb: NDArray[np.uint8], features: Features) -> NDArray[np.int8]:
        """Return shape (length,)."""
