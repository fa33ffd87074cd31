"""Scoring paths against words: retrieval by weighted coverage, then re-ranking by spelling."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray
from rapidfuzz.distance import OSA

from veduta_schemas.locations import decode_path
from veduta_workers.arrays import top_k
from veduta_workers.storage.paths import Paths
from veduta_workers.text.expansion import expand
from veduta_workers.text.inverted_index import Field, InvertedIndex
from veduta_workers.text.names import Matches
from veduta_workers.text.words import SourceRoots, path_words, split_words, without_suffixes

_FIELD_WEIGHTS = np.array([0.88, 0.9, 0.96, 1], np.float32)
"""Indexed by `Field`."""
_STOP_WORDS = frozenset({"a", "an", "and", "for", "in", "my", "of", "on", "the", "to", "with"})
_MAX_WORDS = 16
_RERANKED = 100
_MIN_SHARE_OF_BEST = 0.25
_WEIGHT_SCALE = 200
"""Weights are summed as 16-bit integers, which this leaves room for."""
_SUMS = np.dtype(
    [("coverage", "u2"), ("credit", "u2"), ("in_name", "u2"), ("word", "u1"), ("found", "u1")]
)
"""A document's sums so far. `in_name` has a bit for each word; `credit` is that of the last."""


@njit(cache=True, nogil=True)
def _accumulate(
    sums: NDArray, documents: NDArray, fields: NDArray, credits: NDArray, word: int, needed: bool
) -> None:
    """Add one spelling of the query's word number `word`, counted from 1. The best one counts."""
    for row, document in enumerate(documents):
        own, credit = sums[document], credits[fields[row]]
        if own["word"] != word:
            own["word"], own["credit"] = word, 0
            own["found"] += needed
        if credit > own["credit"]:
            own["coverage"] += credit - own["credit"]
            own["credit"] = credit
        if fields[row] == Field.NAME:
            own["in_name"] |= 1 << (word - 1)


@njit(cache=True, nogil=True)
def _passing(sums: NDArray, allowed: NDArray, min_found: int, min_share: float) -> NDArray:
    """Return the documents that have enough words, and `min_share` of the best one's coverage."""
    best = 0
    for document in range(len(sums)):
        best = max(best, sums[document]["coverage"] * allowed[document])
    documents, count = np.empty(len(sums) + 1, np.int32), 0
    for document in range(len(sums)):
        own = sums[document]
        documents[count] = document
        count += (
            allowed[document] & (own["found"] >= min_found) & (own["coverage"] >= min_share * best)
        )
    return documents[:count].astype(np.int64)


@dataclass(frozen=True)
class TextMatcher:
    paths: Paths
    roots: SourceRoots
    names: Mapping[str, NDArray]
    """As `pack_names` returns it."""
    annotations: InvertedIndex

    def match(
        self,
        text: str,
        allowed: NDArray[np.bool_] | None = None,
        *,
        every_word: bool = False,
        is_word: Callable[[str], bool] | None = None,
    ) -> Matches:
        """Match the documents that are `allowed`. `is_word` recognises correct spellings.

        With `every_word` this is a filter, so a word that some document holds is not corrected.
        """
        words = split_words(without_suffixes(text))[:_MAX_WORDS]
        needed = [word for word in words if word not in _STOP_WORDS] or words
        indexes = InvertedIndex(self.names), self.annotations
        sums, total_weight = np.zeros(len(self.paths), _SUMS), 0.0
        for at, word in enumerate(words):
            is_indexed = any(index.terms([word]) for index in indexes)
            is_right = is_indexed or bool(is_word and is_word(word))
            spellings = [p for index in indexes for p in expand(index, words, at, is_right)]
            if every_word and is_indexed:
                spellings = [postings for postings in spellings if not postings.is_typo]
            weight = self._weight(word, sum(len(p.documents) for p in spellings))
            total_weight += weight
            for one in spellings:
                credits = (_FIELD_WEIGHTS * weight * one.credit).astype(np.uint16)
                _accumulate(sums, one.documents, one.fields, credits, at + 1, word in needed)
        allowed = np.ones(len(sums), bool) if allowed is None else allowed
        needs = (max(len(needed), 1), 0.0) if every_word else (1, _MIN_SHARE_OF_BEST)
        documents = _passing(sums, allowed, *needs)
        kept, lengths = sums.take(documents), self.names["name_lengths"][documents]
        precision = np.divide(np.bitwise_count(kept["in_name"]), lengths, dtype=np.float32)
        coverage = kept["coverage"] / np.float32(total_weight or 1)
        matches = Matches(documents, coverage, precision.clip(max=1) / np.float32(3))
        best = top_k(matches.relevance(), _RERANKED)
        matches.closeness[best] += list(self._spelling_bonuses(text, words, documents[best]))
        return matches

    def _weight(self, word: str, frequency: int) -> float:
        """Return the inverse document frequency, lowered for words that say little."""
        idf = _WEIGHT_SCALE * math.log(2 + len(self.paths) / max(frequency, 1))
        return idf * (0.1 if word in _STOP_WORDS else min(len(word) + 1, 4) / 4)

    def _spelling_bonuses(
        self, text: str, words: Sequence[str], documents: Iterable[int]
    ) -> Iterator[float]:
        """Compare the query, without its spaces, with each name: the order of words counts here.

        It may begin in a folder. It may also leave out a name's first words, at a cost: names end
        in what the thing is, so `phone stand` is nearer `desk phone stand` than `phone stand clip`.
        """
        query = "".join(words)
        for document in documents:
            path = decode_path(self.paths[document])
            folders, name = path_words(self.roots.relative(path))
            every = [*folders, *name]
            similarities = (
                OSA.normalized_similarity(query, "".join(every[start:])) ** 4
                * (1 if start <= len(folders) else 0.8)
                for start in range(len(every))
            )
            is_typed_whole = path.lower().endswith("/" + text.lower())
            yield 0.6 * max(similarities, default=0) + 0.06 * is_typed_whole
