"""Where the encoder's files come from: the hub or a folder, then graphs built once a machine."""

import hashlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from veduta_schemas.errors import UnavailableError
from veduta_schemas.settings import Settings

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
SIDE, PATCH, WIDTH, TEXT_TOKENS = 224, 16, 768, 64
PROBE_WIDTH = 64

Tower = Literal["image", "text"]

_GRAPH_VERSION = 1
_WEIGHTS, _TOKENIZER = "model.safetensors", "tokenizer.json"
_WEIGHTS_SHA256 = "2c63cb7d1f2e95ba501893cbb8faeb4ea9a3af295498d35097126228659c2af8"


def graph_file(tower: Tower, int8: bool) -> Path:
    """Return the ONNX file of one tower, building it if this machine has not yet."""

    def build(target: Path) -> None:
        from safetensors import safe_open

        from veduta_workers.encoders.graph import image_graph, text_graph

        with safe_open(_checked_weights(), "np") as weights:
            graph = (image_graph if tower == "image" else text_graph)(weights.get_tensor, int8)
        target.write_bytes(graph.SerializeToString())

    return _cached(f"{tower}-{'int8' if int8 else 'float32'}-{_GRAPH_VERSION}.onnx", build)


def probe_file() -> Path:
    """Return the ONNX file that tries this processor's int8 products."""

    def build(target: Path) -> None:
        from veduta_workers.encoders.graph import probe_graph

        target.write_bytes(probe_graph().SerializeToString())

    return _cached(f"probe-{_GRAPH_VERSION}.onnx", build)


def tokenizer_file() -> Path:
    """Return the tokenizer's definition."""
    return _cached(_TOKENIZER, lambda target: shutil.copyfile(published_file(_TOKENIZER), target))


def published_file(name: str) -> Path:
    """Return a file of the model, from VEDUTA_MODEL_DIR if that is set, else from the hub."""
    if folder := os.environ.get("VEDUTA_MODEL_DIR"):
        path = Path(folder).expanduser() / name
        if not path.is_file():
            raise UnavailableError(
                f"VEDUTA_MODEL_DIR is {folder}, which has no {name}; "
                f"copy that file there from https://huggingface.co/{REPOSITORY}"
            )
        return path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(REPOSITORY, name, revision=REVISION))
    except Exception as error:  # the hub's client raises its own, its HTTP library's and the OS's
        raise UnavailableError(
            f"could not download {name} of {REPOSITORY} ({type(error).__name__}). Connect to the "
            f"internet once (815 MB), or set VEDUTA_MODEL_DIR to a folder with {_WEIGHTS} and "
            f"{_TOKENIZER}, or use --method silhouette, which needs no download"
        ) from error


def _checked_weights() -> Path:
    """Other weights would give vectors that silently disagree with those already stored."""
    path = published_file(_WEIGHTS)
    with path.open("rb") as file:
        if hashlib.file_digest(file, "sha256").hexdigest() != _WEIGHTS_SHA256:
            raise UnavailableError(
                f"{path} is not the {_WEIGHTS} of {REPOSITORY} at revision {REVISION[:7]}; "
                "it may be incomplete: delete it and fetch it again"
            )
    return path


def _cached(name: str, make: Callable[[Path], object]) -> Path:
    """One process makes the file while the others wait; it appears whole or not at all."""
    path = Settings().cache / f"siglip-{REVISION[:12]}" / name
    if path.exists():
        return path
    from filelock import FileLock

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
