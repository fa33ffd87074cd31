"""Checks duplicate groups against the files as they are now, so that nobody deletes a last copy.

The index knows only geometry, as of the last run. Before a path is listed, its file is read again
and its digest compared with the catalog's. Only files in groups are read, each once.
"""

import hashlib
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from veduta.sources.digests import Digester
from veduta.sources.originals import read_if_unchanged
from veduta.sources.selection import enclosing, is_in_inbox
from veduta_schemas.archive_paths import archives_of, outer_file
from veduta_schemas.duplicates import Copy, DuplicateGroup
from veduta_schemas.errors import LimitError, UnavailableError
from veduta_schemas.limits import Limits
from veduta_schemas.locations import parent
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress
from veduta_schemas.sources import Source, SourceFile
from veduta_workers.io import files
from veduta_workers.io.folders import is_s3, real_path
from veduta_workers.io.meshes.attributes import is_geometry_only, referenced_files
from veduta_workers.storage.snapshots import Snapshot

log = logging.getLogger(__name__)
C = TypeVar("C", bound=Copy)


@dataclass(frozen=True)
class CheckedFile:
    """A file that still has its indexed content."""

    identity: Hashable
    """Equal for all names of one file: links, and paths through a second mount."""
    link_rank: tuple[bool, bool]
    """Lowest for the name to list, which is one that passes through no symbolic link."""
    side_files: Hashable
    """Equal if the materials and textures that it refers to are equal."""
    geometry_only: bool
    sha256: bytes
    size: int
    modified: float
    linked: bool
    """It has other hard links, so deleting this one frees nothing."""
    in_inbox: bool = False


def check_files(
    snapshot: Snapshot,
    groups: Sequence[DuplicateGroup],
    limits: Limits,
    progress: Callable[[Progress], None],
) -> tuple[dict[str, CheckedFile], list[str]]:
    """Return one name of each listed file that is unchanged, and the paths that are not."""
    models = [model for group in groups for model in (*group.same, *group.relatives)]
    paths = sorted({path for model in models for path in model.paths})
    checked = {}
    with files.SourceReader(limits) as reader:
        checker = _Checker(snapshot, reader)
        for done, path in enumerate(sorted(paths, key=archives_of)):
            progress(Progress(phase="Checking files", done=done, total=len(paths)))
            if found := checker.check(path):
                checked[path] = found
    names: dict[Hashable, str] = {}
    for path in sorted(checked, key=lambda path: checked[path].link_rank):
        names.setdefault(checked[path].identity, path)
    listed = {path: checked[path] for path in names.values()}
    unverified = [path for path in paths if path not in checked]
    if unverified:
        log.warning(
            "Left out files that have gone or changed since they were indexed, or cannot be read "
            "from here: %d, such as %s",
            len(unverified),
            unverified[0],
        )
    return listed, unverified


def verified_groups(
    groups: Sequence[DuplicateGroup], listed: dict[str, CheckedFile]
) -> list[DuplicateGroup]:
    """Keep the listed files, and decide which copies are `exact`."""
    return [kept for group in groups for kept in _regroup(group, listed) if _has_two_files(kept)]


def _regroup(group: DuplicateGroup, listed: dict[str, CheckedFile]) -> list[DuplicateGroup]:
    firsts = list(_by_side_files(group.same[0], listed))
    if not firsts:
        # The others were compared only with the first, so only their own copies still count.
        alone = {"exact": True, "same_surface": True, "deviation": 0.0}
        others = (copy for model in group.same[1:] for copy in _by_side_files(model, listed))
        return [DuplicateGroup(same=[c.model_copy(update=alone)], relatives=[]) for c in others]
    first, *variants = firsts

    def judged(models: Sequence[C]) -> list[C]:
        return [
            copy for model in models for copy in judged_against(listed[first.path], model, listed)
        ]

    same = [first, *judged([*variants, *group.same[1:]])]
    return [DuplicateGroup(same=same, relatives=judged(group.relatives))]


def judged_against(first: CheckedFile, model: C, listed: dict[str, CheckedFile]) -> Iterator[C]:
    """Yield a model's listed files. They stay `exact` only if both sides hold only geometry."""
    for copy in _by_side_files(model, listed):
        plain = first.geometry_only and listed[copy.path].geometry_only
        yield copy.model_copy(update={"same_surface": copy.exact, "exact": copy.exact and plain})


def _by_side_files(model: C, listed: dict[str, CheckedFile]) -> Iterator[C]:
    """Split a model's paths, since identical files in two folders may have different textures."""
    alike = defaultdict(list)
    for path in model.paths:
        if path in listed:
            alike[listed[path].side_files].append(path)
    return (model.model_copy(update={"path": at[0], "paths": at}) for at in alike.values())


def _has_two_files(group: DuplicateGroup) -> bool:
    return sum(len(model.paths) for model in (*group.same, *group.relatives)) > 1


def _by_shown_path(snapshot: Snapshot) -> dict[str, SourceFile]:
    return {shown(file.path): file for file in snapshot.files()}


class _Checker:
    def __init__(self, snapshot: Snapshot, reader: files.SourceReader) -> None:
        self._snapshot = snapshot
        self._reader = reader
        self._sources = {source.location: source for source in snapshot.manifest.sources}
        self._unreachable: set[str] = set()

    def check(self, shown_path: str) -> CheckedFile | None:
        """Return None for a file that is gone, has changed or cannot be read."""
        file = self._snapshot.opened(_by_shown_path)[shown_path]
        path = file.path
        root = outermost_folder(path, self._sources)
        if root in self._unreachable:
            return None
        try:
            if (data := read_if_unchanged(file, "meshes", self._reader)) is None:
                return None
            checked = describe_file(path, data, root, self._reader)
            return replace(checked, in_inbox=is_in_inbox(path, self._sources))
        except UnavailableError:  # Each further request would wait for the service again.
            self._unreachable.add(root)
        except (OSError, files.UnreadError, LimitError):
            pass
        return None


def outermost_folder(path: str, sources: Mapping[str, Source]) -> str:
    """Return the outermost source that holds a file, or else the file's own folder."""
    folders = [s.location for s in enclosing(path, sources) if s.location != path]
    return folders[-1] if folders else parent(path)


def describe_file(path: str, data: bytes, root: str, reader: files.SourceReader) -> CheckedFile:
    """Side files are read only below `root`, and a member's only within its archive."""
    if archives := archives_of(path):
        root = f"{archives[-1]}!"
    if (file_stat := reader.stat(path)) is None:
        raise files.UnreadError("could not be read: it is gone")
    geometry_only = is_geometry_only(data, path, reader.limits)
    # The file on disk is the archive, unless a folder's name ends in `.zip!`.
    outer = path if is_s3(path) or os.path.lexists(path) else outer_file(path)
    return CheckedFile(
        identity=(_identity(outer), path[len(outer) :]),
        link_rank=(Path(outer).is_symlink(), real_path(outer) != outer),
        side_files=None if geometry_only else _side_files(root, path, data, reader),
        geometry_only=geometry_only,
        sha256=hashlib.sha256(data).digest(),
        size=len(data),
        modified=file_stat.modified,
        linked=not is_s3(path) and Path(outer).stat().st_nlink > 1,
    )


def _side_files(root: str, path: str, data: bytes, reader: files.SourceReader) -> Hashable:
    names, contents = Digester("meshes", root, reader, referenced_files).side_files(path, data)
    # A file outside the source is never read, so it equals only itself.
    unread = (files.side_path(path, name) for name in names.keys() - contents.keys())
    return (
        frozenset((name, hashlib.sha256(side).digest()) for name, side in contents.items()),
        frozenset(real_path(side) for side in unread if os.path.lexists(side)),
    )


def _identity(path: str) -> Hashable:
    """The device number is left out, because two mounts of one share have different ones."""
    if is_s3(path):
        return path
    found = Path(path).stat()
    # Some network file systems report no inode numbers.
    return (
        (found.st_ino, found.st_mtime_ns, found.st_size) if found.st_ino else Path(path).resolve()
    )
