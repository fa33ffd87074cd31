"""One revision of the annotations, joined to a snapshot's items and indexed for searching."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.annotations import Annotations, ItemAnnotation, distinct_tags, tag_key
from veduta_workers.storage.lookup import ItemLookup
from veduta_workers.text.inverted_index import Field, InvertedIndex, pack_postings
from veduta_workers.text.words import split_words


class AnnotationIndex:
    def __init__(self, annotations: Annotations, lookup: ItemLookup) -> None:
        self.annotations = annotations
        self._paths = lookup.paths
        self._items: dict[int, ItemAnnotation] = {
            row: annotations.items[lookup.id_of(row)]
            for row in lookup.having_ids(annotations.items).tolist()
        }

    def tagged(self, tag: str) -> NDArray[np.int64]:
        return np.array(self._rows_by_tag.get(tag_key(tag), ()), np.int64)

    @cached_property
    def tag_counts(self) -> list[tuple[str, int]]:
        """Each tag in one of its spellings, with its number of rows, the commonest first."""
        tags = distinct_tags(tag for item in self._items.values() for tag in item.shown_tags())
        counts = [(tag, len(self._rows_by_tag[tag_key(tag)])) for tag in tags]
        return sorted(counts, key=lambda pair: -pair[1])

    @cached_property
    def words(self) -> InvertedIndex:
        """Its documents are the paths of the annotated items."""
        return InvertedIndex(pack_postings(self._texts()))

    @cached_property
    def _rows_by_tag(self) -> dict[str, list[int]]:
        rows: dict[str, list[int]] = {}
        for row, item in self._items.items():
            for tag in item.shown_tags():
                rows.setdefault(tag_key(tag), []).append(row)
        return rows

    def _texts(self) -> Iterator[tuple[int, Field, list[str]]]:
        for row, item in self._items.items():
            tags = split_words(" ".join([*item.shown_tags(), *item.external_ids]))
            notes = split_words(item.shown_note() or "")
            for document in self._paths.places_of(row).tolist():
                yield document, Field.TAG, tags
                yield document, Field.NOTE, notes
