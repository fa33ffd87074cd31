"""Query expansion: every way in which a document may spell one word of a query."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from veduta_workers.text.inverted_index import InvertedIndex
from veduta_workers.text.words import inflections, one_edit_from

_RESPACED, _INFLECTED, _MISTYPED, _COMPLETED = 0.98, 0.92, 0.85, 0.8
"""The credit for each kind of inexact match. An exact one earns 1."""
_OTHER_WORD = 0.4
"""A correctly spelt word is seldom a typo or a prefix: `horse` does not mean `house`."""
_MIN_PIECE = 2
_MIN_INEXACT = 3
_MAX_JOINED = 4


class Postings(NamedTuple):
    documents: NDArray[np.uint32]
    fields: NDArray[np.uint8]
    credit: float
    is_typo: bool = False


def expand(
    index: InvertedIndex, words: Sequence[str], at: int, is_spelt_right: bool
) -> Iterator[Postings]:
    """Yield the documents that match `words[at]`, once for each spelling."""
    word = words[at]
    yield from _spelt(index, {word}, 1)
    yield from _spelt(index, _joined(words, at), _RESPACED)
    if not word.isalpha() or len(word) < _MIN_INEXACT:  # Part number 608 is no typo of 609.
        return
    yield from _spelt(index, inflections(word), _INFLECTED)
    yield from _split(index, word)
    yield from _spelt(
        index, one_edit_from(word), _OTHER_WORD if is_spelt_right else _MISTYPED, True
    )
    if not is_spelt_right:
        yield from _split_with_typo(index, word)
    completed = index.postings(index.completions(word))
    yield Postings(*completed, _OTHER_WORD if is_spelt_right else _COMPLETED)


def _spelt(
    index: InvertedIndex, spellings: set[str], credit: float, is_typo: bool = False
) -> Iterator[Postings]:
    for term in index.terms(spellings):
        yield Postings(*index.postings(range(term, term + 1)), credit, is_typo)


def _joined(words: Sequence[str], at: int) -> set[str]:
    """Join a word with its neighbours, so that `phone stand` finds `phonestand`."""
    runs = (
        "".join(words[start:stop])
        for start in range(max(at + 1 - _MAX_JOINED, 0), at + 1)
        for stop in range(max(at + 1, start + 2), min(start + _MAX_JOINED, len(words)) + 1)
    )
    return set(filter(str.isalpha, runs))


def _split(index: InvertedIndex, word: str) -> Iterator[Postings]:
    """Find the documents that hold all pieces of a word, so that `phonestand` finds `phone_stand`.

    This is word segmentation by dynamic programming, over sets of documents.
    """
    reaching: dict[int, list[Postings]] = {}
    for start in range(len(word)):
        before = _union(reaching[start]) if start in reaching else None
        if start and not (before and len(before.documents)):
            continue
        for stop in range(start + _MIN_PIECE, len(word) + bool(start)):
            for piece in _spelt(index, {word[start:stop]}, _RESPACED):
                reaching.setdefault(stop, []).append(_both(before, piece) if before else piece)
    yield from reaching.get(len(word), ())


def _split_with_typo(index: InvertedIndex, word: str) -> Iterator[Postings]:
    """Find the documents that hold both halves of a word, one of which is mistyped."""
    for cut in range(_MIN_INEXACT, len(word) + 1 - _MIN_INEXACT):
        for right, wrong in ((word[:cut], word[cut:]), (word[cut:], word[:cut])):
            for exact in _spelt(index, {right}, 1):
                for corrected in _spelt(index, one_edit_from(wrong), 1):
                    yield _both(exact, corrected)._replace(credit=_MISTYPED, is_typo=True)


def _union(some: Sequence[Postings]) -> Postings:
    if len(some) == 1:
        return some[0]
    documents, first = np.unique(np.concatenate([p.documents for p in some]), return_index=True)
    return Postings(documents, np.concatenate([p.fields for p in some])[first], _RESPACED)


def _both(one: Postings, other: Postings) -> Postings:
    few, many = sorted((one, other), key=lambda postings: len(postings.documents))
    at = many.documents.searchsorted(few.documents).clip(max=len(many.documents) - 1)
    shared = many.documents[at] == few.documents
    return Postings(
        few.documents[shared], np.minimum(few.fields, many.fields[at])[shared], _RESPACED
    )
