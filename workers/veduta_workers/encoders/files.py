"""A published model's files: from Hugging Face or a folder, and what is built from them once."""

import hashlib
import logging
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from veduta_schemas.errors import UnavailableError
from veduta_schemas.settings import Settings
from veduta_workers.encoders.downloads import download

log = logging.getLogger(__name__)
WEIGHTS = "model.safetensors"
_FILLING = "`veduta download FOLDER [--encoder NAME]` fetches the models, each into its own folder"


@dataclass(frozen=True)
class Checkpoint:
    """One revision of a model on Hugging Face."""

    repository: str
    revision: str
    weights_sha256: str
    megabytes: int
    alternative: str = "; `index --method silhouette` and `ingest --no-embed` need no download"
    """Ends the advice that a failed download gives."""
    other_files: tuple[str, ...] = ()
    """Small files that are fetched with the weights, although they are needed only later."""

    @property
    def name(self) -> str:
        return self.repository.partition("/")[2]

    def file(self, name: str) -> Path:
        """Return one of its files, from VEDUTA_MODEL_DIR if that is set, and otherwise the hub.

        That folder holds a folder for each model, named as the model is, or one model's files.
        """
        if not (folder := os.environ.get("VEDUTA_MODEL_DIR")):
            return self.download(name)
        root = Path(os.path.expanduser(folder))
        own = root / self.name
        if not (path := (own if own.is_dir() else root) / name).is_file():
            raise UnavailableError(
                f"VEDUTA_MODEL_DIR is {folder}, which has no {name} of {self.repository}; "
                f"it belongs in {own}. {_FILLING}"
            )
        return path

    def download(self, name: str) -> Path:
        advice = (
            f"Try again when it can be reached ({self.megabytes:,} MB in all), or set "
            f"VEDUTA_MODEL_DIR to a folder that `veduta download` has filled{self.alternative}"
        )
        is_right = self._are_its_weights if name == WEIGHTS else Path.is_file
        return download(self.repository, self.revision, name, is_right, advice)

    def weights(self) -> Path:
        """Return the checked weights, and fetch the other files while the network is there."""
        path = self.checked(self.file(WEIGHTS))
        for name in self.other_files:
            try:
                self.file(name)
            except UnavailableError as error:
                log.warning("Going on without a file that is needed later: %s", error)
        return path

    def checked(self, path: Path) -> Path:
        """Refuse other weights, which would give embeddings that match no stored ones."""
        if not self._are_its_weights(path):
            raise UnavailableError(
                f"{path} is not the {WEIGHTS} of {self.repository} at revision "
                f"{self.revision[:7]}; it may be incomplete, and if so, delete it. {_FILLING}"
            )
        return path

    def _are_its_weights(self, path: Path) -> bool:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest() == self.weights_sha256


def cached_file(name: str, make: Callable[[Path], object]) -> Path:
    """Return a file of the cache. One process makes it, atomically, while the others wait."""
    path = Settings().cache / name
    if path.exists():
        return path
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.parent / "lock"):
            if not path.exists():
                partial = path.with_suffix(".partial")
                try:
                    make(partial)
                    partial.replace(path)
                finally:
                    partial.unlink(missing_ok=True)
    except OSError as error:
        raise UnavailableError(
            f"could not write {path} ({error.strerror}); set VEDUTA_CACHE to another folder"
        ) from error
    return path
