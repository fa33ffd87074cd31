"""Listing a collection's models, with filters."""

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import ModelFilters, ModelPage
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.text.names import Matches


def list_models(index: MeshIndex, filters: ModelFilters, offset: int, limit: int) -> ModelPage:
    if offset < 0 or limit < 0:
        raise UsageError("a page's offset and limit cannot be negative")
    listed, matches = filter_models(index, filters)
    return ModelPage(
        snapshot=index.snapshot.manifest.id,
        total=len(listed),
        offset=offset,
        models=[index.describe(m, filters.under, matches) for m in listed[offset : offset + limit]],
    )


def filter_models(
    index: MeshIndex, filters: ModelFilters
) -> tuple[NDArray[np.int64], Matches | None]:
    """Return the models in order of path or, given `text`, with the best match first."""
    listed, matches = index.by_path, None
    if filters.text and filters.text.strip():
        matches = index.text_matcher().match(filters.text, every_word=True)
        ranked = index.paths.owners[
            matches.documents[np.argsort(-matches.relevance(), stable=True)]
        ]
        listed = ranked[np.sort(np.unique(ranked, return_index=True)[1])]
    if (chosen := index.select(filters.under, filters.size, filters.tag)) is not None:
        listed = listed[chosen[listed]]
    for word in set((filters.named or "").split()):
        listed = listed[np.isin(listed, index.paths.owners[index.path_filters.containing(word)])]
    if filters.external_id:
        listed = listed[np.isin(listed, index.lookup.with_external_id(filters.external_id))]
    return listed, matches
