"""Reading results and segments of stored format 1.

Some arrays had other names, and one result held both a model's geometry and its embeddings.
"""

from functools import cache

from veduta_schemas.meshes import Method
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_folder

READ_DIFFERENTLY = (".3mf", ".dae", ".fbx", ".glb", ".gltf")
"""Formats of which some files now give another mesh than they did in format 1."""
_COLUMNS = {
    "looks": "view_embeddings",
    "gist": "pooled_embedding",
    "form": "zernike_summary",
    "rim": "contour_points",
    "signature": "shape_invariants",
}
_STATISTICS = {
    "kinds": "augmented_embeddings",
    "plainness": "hubness",
    "form_centre": "summary_mean",
    "form_spread": "summary_std",
    "link_starts": "graph_indptr",
    "link_ends": "graph_indices",
    "link_weights": "graph_weights",
}
_RENAMED = _COLUMNS | _STATISTICS


def with_current_names(bundle: Bundle) -> Bundle:
    """Rename format 1's arrays. A bundle of a later format comes back unchanged."""
    arrays = {_RENAMED.get(name, name): array for name, array in bundle.arrays.items()}
    if "key" in arrays:
        arrays.setdefault("embedding_key", arrays["key"])
    return Bundle(arrays)


@cache
def result_folder_of(method: Method, materials: bool) -> str:
    """Return where format 1 kept the results of a recipe."""
    return result_folder("meshes.describe", 1, {"method": method, "materials": materials})
