"""glTF and USD store linear colours, and Veduta's meshes hold display colours."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_GAMMA = 2.2


def gamma_encode(linear: ArrayLike) -> NDArray[np.float64]:
    return np.clip(linear, 0, 1) ** (1 / _GAMMA)
