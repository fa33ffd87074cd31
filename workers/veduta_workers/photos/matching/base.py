"""The interface of feature matchers."""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from veduta_workers.photos.features.base import Features


class Matcher(Protocol):
    """Finds putative matches. Geometric verification is the same for every matcher."""

    def preemptive_score(self, first: Features, second: Features) -> int:
        """Count the matches of a cheap trial, to decide whether `match` is worth its cost."""

    def match(self, first: Features, second: Features) -> NDArray[np.int32]:
        """Return shape (matches, 2), the most confident first: a feature of each photo."""
