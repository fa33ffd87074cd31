"""Reading results and segments of stored format 1, in which some arrays had other names."""

from veduta_workers.storage.bundle import Bundle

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
    return Bundle({_RENAMED.get(name, name): array for name, array in bundle.arrays.items()})
