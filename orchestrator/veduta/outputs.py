"""Writing the files that a user asks for: plots, exports and the demo's data.

An existing file is replaced only if Veduta wrote exactly those bytes at that path, or with `force`.
The proof is a record of SHA-256 digests in the cache, one for each target. It works for any format,
and a file that was edited since no longer matches it. Without its record a file needs `force`.

An exporter describes its result with `Output.file` or `Output.folder`, and the caller passes all of
a command's outputs to one call of `write_outputs`.
"""

import contextlib
import hashlib
import json
import logging
import os
import secrets
import shutil
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

from veduta.sources.request import PathLike
from veduta_schemas import locations
from veduta_schemas.errors import UsageError
from veduta_schemas.locations import caseless, portable_name
from veduta_schemas.record import shown
from veduta_schemas.settings import Settings

log = logging.getLogger(__name__)

Content = bytes | Callable[[], bytes]
"""A file's bytes, or a function that makes them, so that a large folder need not fit in memory."""

_Record = dict[str, list[str]]
"""The digests that Veduta has written, by path relative to the target."""
_TARGET_ITSELF = "."


@dataclass(frozen=True)
class Output:
    """A file or a folder to write."""

    target: Path
    files: Mapping[str, Content]
    """By path relative to `target`."""
    obsolete: Collection[str] = ()
    """Files of an earlier output that must not remain. Deleting one counts as replacing it."""
    kind: str = ""
    """An output replaces only an earlier one of its kind, so several kinds can share a folder."""
    heeds_force: bool = True
    """False where a file of the same name would hold the user's own work, as a sidecar does."""

    @classmethod
    def file(cls, target: PathLike, content: Content) -> "Output":
        return cls(Path(target), {_TARGET_ITSELF: content})

    @classmethod
    def folder(
        cls,
        target: PathLike,
        files: Mapping[str, Content],
        obsolete: Collection[str] = (),
        kind: str = "",
    ) -> "Output":
        """The folder may hold other files, which are left as they are."""
        return cls(Path(target), files, [name for name in obsolete if name not in files], kind)


def check_file(target: PathLike, *, force: bool = False) -> None:
    """Raise what writing this file would raise, so that a command can refuse before it works."""
    _check(Output.file(target, b""), force)


def write_outputs(*outputs: Output, force: bool = False) -> None:
    """Write all of the outputs, or raise `UsageError` and write none.

    Every file is finished under a temporary name before the first is renamed into place.
    """
    for output in outputs:
        _check(output, force)
    _check_distinct(outputs)
    with contextlib.ExitStack() as cleanup:
        staged = [
            {
                name: _stage(output.target / name, content, cleanup)
                for name, content in output.files.items()
            }
            for output in outputs
        ]
        for output, temporaries in zip(outputs, staged, strict=True):
            _commit(output, temporaries)


def _check_distinct(outputs: Collection[Output]) -> None:
    paths = [(output.target / name).resolve() for output in outputs for name in output.files]
    taken = {_identity(folder) for path in paths for folder in path.parents}
    for path in paths:
        if _identity(path) in taken:
            raise UsageError(f"{shown(str(path))} is named for two outputs; give each its own name")
        taken.add(_identity(path))


def _identity(path: Path) -> str:
    return caseless(str(path)) if locations.folds_case() else str(path)


def _check(output: Output, force: bool) -> None:
    record = _read_record(output)
    for name in (*output.files, *output.obsolete):
        if problem := _obstacle(output.target, name):
            raise UsageError(problem)
        path = output.target / name
        if (force and output.heeds_force) or not path.exists() or not path.stat().st_size:
            continue
        digest = _file_digest(path)
        if digest in record.get(name, ()) or digest == _digest(_bytes(output.files.get(name, b""))):
            continue
        cause = (
            "has changed since Veduta wrote it"
            if name in record
            else "exists, and Veduta has no record of writing it"
        )
        advice = "name, or pass --force to replace it" if output.heeds_force else "folder"
        raise UsageError(f"{shown(str(path))} {cause}; choose another {advice}")


def _obstacle(target: Path, name: str) -> str | None:
    """Say why a file cannot be written even with `force`."""
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts:
        return f"{shown(name)} would lie outside {shown(str(target))}"
    if locations.is_windows() and any(portable_name(part) != part for part in relative.parts):
        return f"{shown(name)} is not a name that Windows allows"
    for step in (*reversed(relative.parents), relative):
        path, is_last = target / step, step == relative
        if path.is_symlink():
            return f"{shown(str(path))} is a symbolic link; remove it, or name the path it leads to"
        if path.exists() and not (path.is_file() if is_last else path.is_dir()):
            return f"{shown(str(path))} exists, and is not a {'file' if is_last else 'folder'}"
    return None


def _stage(path: Path, content: Content, cleanup: contextlib.ExitStack) -> Path:
    """Write a temporary file beside `path`. `cleanup` removes what is left of it on failure."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir()
            cleanup.callback(_remove_if_empty, folder)
    temporary = path.with_name(f".veduta-{secrets.token_hex(8)}.tmp")
    with temporary.open("xb") as file:
        cleanup.callback(partial(temporary.unlink, missing_ok=True))
        if path.exists():
            shutil.copymode(path, temporary)
        file.write(_bytes(content))
        file.flush()
        os.fsync(file.fileno())
    return temporary


def _commit(output: Output, temporaries: Mapping[str, Path]) -> None:
    old = _read_record(output)
    new = {name: [_file_digest(temporary)] for name, temporary in temporaries.items()}
    # Both versions are on record meanwhile, so that an interrupted command can be repeated.
    _write_record(output, {name: old.get(name, []) + new.get(name, []) for name in old | new})
    for name, temporary in temporaries.items():
        temporary.replace(output.target / name)
    for name in output.obsolete:
        (output.target / name).unlink(missing_ok=True)
    for name in old.keys() - new.keys():
        path = output.target / name
        if _obstacle(output.target, name) or not path.exists():
            continue
        if _file_digest(path) in old[name]:
            path.unlink()
        else:
            log.warning("Kept %s: it is no longer exported, but was edited.", shown(str(path)))
    _write_record(output, new)


def _record_path(output: Output) -> Path:
    name = _digest(os.fsencode(output.target.resolve()) + b"\0" + output.kind.encode())
    return Settings().cache / "outputs" / f"{name}.json"


def _read_record(output: Output) -> _Record:
    try:
        return json.loads(_record_path(output).read_bytes())
    except (OSError, ValueError):
        return {}


def _write_record(output: Output, record: _Record) -> None:
    path = _record_path(output)
    with contextlib.ExitStack() as cleanup:
        _stage(path, json.dumps(record).encode(), cleanup).replace(path)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _bytes(content: Content) -> bytes:
    return content if isinstance(content, bytes) else content()


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def _file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
