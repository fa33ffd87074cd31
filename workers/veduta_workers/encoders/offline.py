"""Fetching every model's files ahead of their use, for a machine without a network."""

import filecmp
import shutil
from collections.abc import Iterable
from pathlib import Path

from veduta_schemas.errors import UnavailableError, UsageError
from veduta_workers.encoders import dinov2, sam2
from veduta_workers.encoders.files import WEIGHTS, Checkpoint
from veduta_workers.encoders.registry import DEFAULT_ENCODER, find_encoder
from veduta_workers.storage.keys import temporary_name


def download_models(folder: Path | None, encoders: Iterable[str] = ()) -> list[Path]:
    """Fetch the default encoder, any others named, and `identify`'s models. Return their files.

    `folder` gets copies, laid out for VEDUTA_MODEL_DIR. No file in it is replaced.
    """
    wanted = [
        one for name in (DEFAULT_ENCODER, *encoders) for one in find_encoder(name).checkpoints
    ]
    paths = []
    for checkpoint in dict.fromkeys([*wanted, sam2.CHECKPOINT, dinov2.CHECKPOINT]):
        for name, path in _files_of(checkpoint).items():
            paths.append(_copy(path, folder / checkpoint.name / name) if folder else path)
    return paths


def _files_of(checkpoint: Checkpoint) -> dict[str, Path]:
    others = {name: checkpoint.download(name) for name in checkpoint.other_files}
    return {WEIGHTS: checkpoint.checked(checkpoint.download(WEIGHTS))} | others


def _copy(source: Path, target: Path) -> Path:
    if target.exists() or target.is_symlink():
        if target.is_file() and filecmp.cmp(source, target, shallow=False):
            return target
        raise UsageError(f"{target} exists with other content; move it, or name another folder")
    partial = target.with_name(f".{temporary_name()}")
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copyfile(source, partial)
            return partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise UnavailableError(f"could not write {target}: {error.strerror}") from error
