"""Scoring photos by words and by a similar picture."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UnavailableError, UsageError
from veduta_schemas.mapping import EmbeddingRecipe
from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.registry import encoder_of
from veduta_workers.parallel import query_threads
from veduta_workers.photos.arrays import Mask
from veduta_workers.photos.features.embedding import embed_photo
from veduta_workers.photos.search.similarity import cosines
from veduta_workers.photos.search.table import PhotoTable
from veduta_workers.storage.bundle import Bundle
from veduta_workers.text.matching import TextMatcher

_PICTURE_WEIGHT_BESIDE_WORDS = 0.25
"""Cosines between pictures spread about four times as widely as those with words."""
_FULL_MATCH_BONUS = 0.25
"""More than the gap in cosine between a fitting and an unrelated photo: what people wrote wins."""
_COVERAGE_POWER = 4
"""Leaves almost no bonus for half of the words, or for a word that only begins like the query."""


@dataclass
class Scores:
    values: NDArray[np.float32]
    """For each row of the table; minus infinity for a photo that is no result."""
    warnings: list[str] = field(default_factory=list)


def score_photos(
    table: PhotoTable, allowed: Mask, text: str | None, like: int | NDArray[np.uint8] | None
) -> Scores:
    """`like` is a row or a picture. Photos without an embedding are found by their words alone."""
    scores, encoder = Scores(np.full(len(table), -np.inf, np.float32)), None
    query = None if like is None else _picture_vector(table, like)
    if text and table.embeddings:
        try:
            encoder = _encoder(table.embeddings)
            words = encoder.embed_text(text, query_threads())
            query = words if query is None else words + _PICTURE_WEIGHT_BESIDE_WORDS * query
        except UnavailableError as error:
            encoder = None
            scores.warnings.append(f"words matched only names, captions and tags: {error}")
    if query is not None and table.embeddings:
        similar = cosines(table.embeddings["codes"], table.embeddings["scales"], query)
        np.copyto(scores.values, similar, where=allowed & table.embedded)
    if lacking := np.count_nonzero(allowed & ~table.embedded):
        scores.warnings.append(
            f"{lacking:,} of these photos can be found only by their names, captions and tags; "
            f"{_advice(table)}"
        )
    if text:
        _add_text_matches(scores.values, table, allowed, text, encoder)
    return scores


def _add_text_matches(
    scores: NDArray[np.float32],
    table: PhotoTable,
    allowed: Mask,
    text: str,
    encoder: Encoder | None,
) -> None:
    """Without an encoder to rank the rest, a photo must match every word."""
    paths = table.lookup.paths
    matcher = TextMatcher(paths, table.roots, table.columns.arrays, table.annotated().words)
    matches = matcher.match(
        text,
        None if allowed.all() else allowed[paths.owners],
        every_word=encoder is None,
        is_word=encoder.is_word if encoder else None,
    )
    rows = paths.owners[matches.documents]
    bonus = _FULL_MATCH_BONUS * matches.coverage**_COVERAGE_POWER * (1 + matches.closeness**2)
    np.maximum.at(scores, rows, np.nan_to_num(scores[rows], neginf=0) + bonus)


def _picture_vector(table: PhotoTable, like: int | NDArray[np.uint8]) -> NDArray[np.float32]:
    if not table.embeddings or (isinstance(like, int) and not table.embedded[like]):
        raise UsageError(f"search by a similar picture needs embeddings; {_advice(table)}")
    if isinstance(like, int):
        return table.embeddings["codes"][like] * table.embeddings["scales"][like]
    return embed_photo(_encoder(table.embeddings), like, query_threads())


def _encoder(embeddings: Bundle) -> Encoder:
    return encoder_of(embeddings.record(EmbeddingRecipe))


def _advice(table: PhotoTable) -> str:
    return f"`veduta ingest --embed -c {table.snapshot.manifest.collection}` embeds the photos"
