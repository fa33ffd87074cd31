"""The embedding round. It reads stored thumbnails, so it needs no source file and no geometry."""

from collections.abc import Sequence

import numpy as np

from veduta.pipeline.job import Item
from veduta.pipeline.run import Run, Work
from veduta_schemas.errors import UnavailableError
from veduta_schemas.mapping import EmbeddingRecipe
from veduta_workers.encoders.registry import find_encoder
from veduta_workers.photos.search.table import EMBEDDINGS_SEGMENT, KEY_TYPE
from veduta_workers.photos.stages import EMBED
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.snapshots import Snapshot

_PHASE = "Embedding"


class EmbeddingRound:
    """Embeds the photos that lack an embedding. Without the encoder, the run goes on and warns."""

    def __init__(self, run: Run, items: Sequence[Item]) -> None:
        self._run, self._encoder = run, find_encoder(run.options.encoder)
        self._recipe = EmbeddingRecipe(
            encoder=self._encoder.name, encoder_version=self._encoder.version
        )
        work = [Work(item.origin, item.key, [item.key]) for item in items]
        keys, missing = run.plan(EMBED, self._recipe, work)
        self._keys = {item.id: key for item, key in zip(items, keys, strict=True)}
        self.warnings: list[str] = []
        due = [task for _, task in missing] if run.options.embed else []
        if due and (reason := self._compute(due)):
            self.warnings.append(
                f"photos were not embedded for search by what they show: {reason}. "
                "The next run tries again, unless you pass --no-embed"
            )
        run.keep(filter(run.is_done, keys))

    def segment(self, ids: Sequence[str], previous: Snapshot | None) -> Bundle | None:
        """Return the embeddings in the order of `ids`. A missing one has a scale of 0."""
        keys = [key if self._run.is_done(key := self._keys[id]) else "" for id in ids]
        if not any(keys):
            return None
        codes = np.zeros((len(keys), self._encoder.dimensions), np.int8)
        scales = np.zeros(len(keys), np.float32)
        unread = {key: row for row, key in enumerate(keys) if key}
        if previous and EMBEDDINGS_SEGMENT in previous.manifest.segments:
            stored = previous.segment(EMBEDDINGS_SEGMENT)
            for at, key in enumerate(stored["keys"].view(KEY_TYPE).astype(str).tolist()):
                if (row := unread.pop(key, None)) is not None:
                    codes[row], scales[row] = stored["codes"][at], stored["scales"][at]
        for row, result in zip(unread.values(), self._run.read_all(unread), strict=True):
            codes[row], scales[row] = result["codes"][0], result["scales"][0]
        packed = np.array(keys, KEY_TYPE).view(np.uint8)
        return Bundle.of(self._recipe, codes=codes, scales=scales, keys=packed)

    def _compute(self, due: Sequence[Work]) -> str | None:
        """Return why a task failed. One goes first, since each would try the download again."""
        run = self._run
        if not run.settings.broker:
            try:
                self._encoder.fetch()  # Here, a download shows its progress.
            except UnavailableError as error:
                return str(error)
        for work in (due[:1], due[1:]):
            if failures := run.failures(run.compute(EMBED, self._recipe, work, _PHASE)):
                return next(iter(failures.values()))
        return None
