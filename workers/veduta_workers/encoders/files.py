"""A published model's files: from Hugging Face or a folder, and what is built from them once."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from veduta_schemas.errors import UnavailableError
from veduta_schemas.settings import Settings

WEIGHTS = "model.safetensors"


@dataclass(frozen=True)
class Checkpoint:
    """One revision of a model on Hugging Face."""

    repository: str
    revision: str
    weights_sha256: str
    megabytes: int
    alternative: str = "; `index --method silhouette` and `ingest --no-embed` need no download"
    """Ends the advice that a failed download gives."""

    def file(self, name: str) -> Path:
        """Return one of its files, from VEDUTA_MODEL_DIR if that is set, and otherwise the hub.

        That folder holds a folder for each model, named as the model is, or one model's files.
        """
        if folder := os.environ.get("VEDUTA_MODEL_DIR"):
            root = Path(os.path.expanduser(folder))
            own = root / self.repository.partition("/")[2]
            if not (path := (own if own.is_dir() else root) / name).is_file():
                raise UnavailableError(
                    f"VEDUTA_MODEL_DIR is {folder}, which has no {name}; "
                    f"copy that file to {own} from https://huggingface.co/{self.repository}"
                )
            return path
        from huggingface_hub import hf_hub_download  # Slow to import, and seldom needed.

        try:
            return Path(hf_hub_download(self.repository, name, revision=self.revision))
        except Exception as error:  # The client raises its own, its HTTP library's and the OS's.
            raise UnavailableError(
                f"could not download {name} of {self.repository} ({type(error).__name__}). Connect "
                f"to the internet once ({self.megabytes:,} MB), or set VEDUTA_MODEL_DIR to a "
                f"folder with its files{self.alternative}"
            ) from error

    def weights(self) -> Path:
        """Return the weights, checked: others would give embeddings that match no stored ones."""
        path = self.file(WEIGHTS)
        with path.open("rb") as file:
            if hashlib.file_digest(file, "sha256").hexdigest() != self.weights_sha256:
                raise UnavailableError(
                    f"{path} is not the {WEIGHTS} of {self.repository} at revision "
                    f"{self.revision[:7]}; it may be incomplete: delete it and fetch it again"
                )
        return path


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
                make(partial)
                partial.replace(path)
    except OSError as error:
        raise UnavailableError(
            f"could not write {path} ({error.strerror}); set VEDUTA_CACHE to another folder"
        ) from error
    return path
