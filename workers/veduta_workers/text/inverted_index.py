"""An inverted index as plain arrays, which can be stored as a segment and memory-mapped."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from itertools import count

import numpy as np
from numpy.typing import NDArray

from veduta_workers.arrays import Arrays
from veduta_workers.text.words import MAX_WORD_LENGTH

_TERM = np.dtype(f"S{MAX_WORD_LENGTH}")


class Field(IntEnum):
    """Where a word occurs, from the weakest evidence to the strongest."""

    NOTE = 0
    FOLDER = 1
    TAG = 2
    NAME = 3


def pack_postings(texts: Iterable[tuple[int, Field, list[str]]]) -> Arrays:
    """Index the words of each (document, field). A word keeps its strongest field in a document."""
    numbers: dict[str, int] = defaultdict(count().__next__)
    terms, places, lengths = array("i"), array("q"), array("i")
    for document, field, words in texts:
        terms.extend(map(numbers.__getitem__, words))
        places.append(document * len(Field) + field)
        lengths.append(len(words))
    vocabulary = np.array(list(numbers), _TERM)
    order = np.argsort(vocabulary)
    keys = np.argsort(order)[np.asarray(terms)] << 34 | np.repeat(places, lengths)
    keys.sort()
    keys = keys[np.diff(keys // len(Field), append=-1) != 0]
    return {
        "terms": vocabulary[order].view(np.uint8),
        "starts": np.searchsorted(keys >> 34, np.arange(len(order) + 1)),
        "documents": (keys // len(Field) % 2**32).astype(np.uint32),
        "fields": (keys % len(Field)).astype(np.uint8),
    }


class InvertedIndex:
    """A term is a word's position in the sorted vocabulary."""

    def __init__(self, packed: Mapping[str, NDArray]) -> None:
        self._packed = packed
        self._vocabulary = packed["terms"].view(_TERM)

    def terms(self, words: Iterable[str]) -> list[int]:
        """Return the terms of those words that occur."""
        wanted = np.array(sorted(words), _TERM)
        first, last = (self._vocabulary.searchsorted(wanted, side) for side in ("left", "right"))
        return first[last > first].tolist()

    def completions(self, prefix: str) -> range:
        """Return the terms of the longer words that begin with `prefix`."""
        bounds = np.array([prefix + "\x01", prefix + "\x7f"], _TERM)
        return range(*self._vocabulary.searchsorted(bounds))

    def postings(self, terms: range) -> tuple[NDArray[np.uint32], NDArray[np.uint8]]:
        """Return the documents that hold each term, in order, and the term's field in each."""
        rows = slice(self._packed["starts"][terms.start], self._packed["starts"][terms.stop])
        return self._packed["documents"][rows], self._packed["fields"][rows]
