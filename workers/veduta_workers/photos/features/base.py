"""The interfaces of local feature extractors and global descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

_STORED_NAMES = {name: name for name in ("size", "xy", "angles", "descriptors", "colours")} | {
    "grey_thumbnail": "glance"
}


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
    spherical: bool = False
    """Whether the picture is an equirectangular panorama of the whole sphere."""

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray]) -> "Features":
        """Pick the features out of a photo's stored arrays."""
        found = {name: arrays[stored] for name, stored in _STORED_NAMES.items()}
        return cls(**found, spherical="spherical" in arrays)

    def to_arrays(self) -> dict[str, NDArray]:
        arrays = {stored: getattr(self, name) for name, stored in _STORED_NAMES.items()}
        return arrays | ({"spherical": np.ones(1, bool)} if self.spherical else {})


class FeatureExtractor(Protocol):
    """Detects and describes keypoints."""

    max_side: int
    """Pictures are decoded to at most this many pixels a side."""

    def extract(
        self, rgb: NDArray[np.uint8], full_size: tuple[int, int], budget: int = 1
    ) -> Features:
        """Describe an upright picture (height, width, 3) of a file that is (width, height).

        `budget` multiplies the pixels and keypoints that the extractor usually allows itself.
        """


class GlobalDescriptor(Protocol):
    """Sums a photo up in one vector, for image retrieval by cosine similarity."""

    length: int

    def describe(self, rgb: NDArray[np.uint8], features: Features) -> NDArray[np.int8]:
        """Return shape (length,)."""
