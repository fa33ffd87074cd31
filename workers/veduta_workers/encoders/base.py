"""The interface of an image encoder."""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from veduta_schemas.errors import UsageError
from veduta_workers.encoders.files import Checkpoint


class Encoder(ABC):
    """Embeds pictures as unit vectors. Making an instance must load and download nothing."""

    name: str
    """What `veduta index --encoder` and a collection's recipe call it."""
    version: int = 1
    """Raise it when new embeddings could no longer be compared with stored ones."""
    side: int = 224
    """It takes square pictures of this many pixels a side."""
    dimensions: int
    projection: str | None = None
    """The projection that new collections use, if one has been fitted. See `projection.py`."""
    view_adapter: str | None = None
    """Names the faster way in which new collections' views are embedded, if there is one."""

    @abstractmethod
    def embed_image(self, rgb: NDArray[np.uint8], threads: int = 1) -> NDArray[np.float32]:
        """Return the unit vector (dimensions,) of a picture (side, side, 3)."""

    def view_side(self, adapter: str | None) -> int:
        """Return the side of the renderings that `embed_views` should be given."""
        return self.side

    def embed_views(
        self, views: Iterable[NDArray[np.uint8]], adapter: str | None = None, threads: int = 1
    ) -> NDArray[np.float32]:
        """Embed renderings of one object on pure white, with the `view_adapter` of a recipe."""
        return np.stack([self.embed_image(view, threads) for view in views])

    def embed_text(self, text: str, threads: int = 1) -> NDArray[np.float32]:
        """Return the unit vector (dimensions,) of a caption."""
        raise UsageError(f"the encoder {self.name} does not embed words; search with a picture")

    @property
    def embeds_text(self) -> bool:
        return type(self).embed_text is not Encoder.embed_text

    def is_word(self, word: str) -> bool:
        """Tell whether the text vocabulary has this as a whole word, which is then no typo."""
        return False

    @property
    def checkpoints(self) -> tuple[Checkpoint, ...]:
        """The published models that it downloads."""
        return ()

    def fetch(self, adapter: str | None = None) -> None:  # noqa: B027
        """Download and build what embedding pictures and views needs, if this machine lacks it."""
