"""Reading results and segments of stored format 1.

Some arrays had other names, and one result held both a model's geometry and its embeddings. Each
file was one model, with nothing left out.
"""

from functools import cache

import numpy as np

from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_folder

_COLUMNS = {
    "looks": "view_embeddings",
    "gist": "pooled_embedding",
    "form": "zernike_summary",
    "rim": "contour_points",
    "signature": "shape_invariants",
}
_STATISTICS = {
    "kinds": "augmented_embeddings",
    "form_centre": "summary_mean",
    "form_spread": "summary_std",
    "link_starts": "graph_indptr",
    "link_ends": "graph_indices",
    "link_weights": "graph_weights",
}
_RENAMED = _COLUMNS | _STATISTICS

MAX_NAME_BYTES = 96
_ADDED_COLUMNS: dict[str, np.ndarray] = {
    "object": np.array(0, np.int32),
    "object_count": np.array(0, np.int32),
    "name": np.zeros(MAX_NAME_BYTES, np.uint8),
    "copies": np.array(1, np.int32),
    "left_out": np.zeros(4, np.uint8),
    "uncleaned_invariants": np.zeros(8, np.float32),
    "triangle_sketch": np.zeros(64, np.uint32),
}


def with_current_names(bundle: Bundle) -> Bundle:
    """Rename format 1's arrays. A bundle of a later format comes back unchanged."""
    arrays = {_RENAMED.get(name, name): array for name, array in bundle.arrays.items()}
    if "key" in arrays:
        arrays.setdefault("embedding_key", arrays["key"])
    for name in sorted(_ADDED_COLUMNS.keys() - arrays.keys()) if "faces" in arrays else ():
        row = _ADDED_COLUMNS[name]
        arrays[name] = np.broadcast_to(row, (*arrays["faces"].shape, *row.shape))
    return Bundle(arrays)


@cache
def embeddings_folder(materials: bool) -> str:
    """Return where format 1 kept the results that hold embeddings."""
    return result_folder("meshes.describe", 1, {"method": "appearance", "materials": materials})
