"""Checks duplicate groups against the files as they are now, so that nobody deletes a last copy.

The index knows only geometry, as of the last run. Before a path is listed, its file is read again
and its digest compared with the catalog's. Only files in groups are read, each once.
"""

import hashlib
import logging
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from veduta.sources.digests import Digester
from veduta.sources.originals import read_if_unchanged
from veduta.sources.selection import enclosing
from veduta_schemas.duplicates import Copy, DuplicateGroup, Duplicates
from veduta_schemas.errors import LimitError, UnavailableError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.io.meshes.attributes import is_geometry_only, referenced_files
from veduta_workers.storage.snapshots import Snapshot

log = logging.getLogger(__name__)
C = TypeVar("C", bound=Copy)


@dataclass(frozen=True)
class _Checked:
    """A file that still has its indexed content."""

    identity: Hashable
    """Equal for all names of one file: links, and paths through a second mount."""
    link_rank: tuple[bool, bool]
    """Lowest for the name to list, which is one that passes through no symbolic link."""
    side_files: Hashable
    """Equal if the materials and textures that it refers to are equal."""
    geometry_only: bool


def verified_duplicates(
    snapshot: Snapshot,
    groups: Sequence[DuplicateGroup],
    limits: Limits,
    progress: Callable[[Progress], None],
) -> Duplicates:
    """Keep one name of each file that is unchanged, and decide which copies are `exact`."""
    models = [model for group in groups for model in (*group.same, *group.relatives)]
    paths = sorted({path for model in models for path in model.paths})
    checker, checked = _Checker(snapshot, limits), {}
    for done, path in enumerate(paths):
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
    kept = [kept for group in groups for kept in _regroup(group, listed) if _has_two_files(kept)]
    return Duplicates(snapshot=snapshot.manifest.id, groups=kept, unverified=unverified)


def _regroup(group: DuplicateGroup, listed: dict[str, _Checked]) -> list[DuplicateGroup]:
    firsts = list(_by_side_files(group.same[0], listed))
    others = [copy for model in group.same[1:] for copy in _by_side_files(model, listed)]
    if not firsts:
        # The others were compared only with the first, so only their own copies still count.
        alone = {"exact": True, "same_surface": True, "deviation": 0.0}
        return [DuplicateGroup(same=[c.model_copy(update=alone)], relatives=[]) for c in others]
    first, *variants = firsts

    def judged(copy: C) -> C:
        plain = all(listed[one.path].geometry_only for one in (first, copy))
        return copy.model_copy(update={"same_surface": copy.exact, "exact": copy.exact and plain})

    relatives = [copy for model in group.relatives for copy in _by_side_files(model, listed)]
    same = [first, *map(judged, variants + others)]
    return [DuplicateGroup(same=same, relatives=list(map(judged, relatives)))]


def _by_side_files(model: C, listed: dict[str, _Checked]) -> Iterator[C]:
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
    def __init__(self, snapshot: Snapshot, limits: Limits) -> None:
        self._snapshot = snapshot
        self._limits = limits
        self._sources = {source.location: source for source in snapshot.manifest.sources}
        self._unreachable: set[str] = set()

    def check(self, shown_path: str) -> _Checked | None:
        """Return None for a file that is gone, has changed or cannot be read."""
        file = self._snapshot.opened(_by_shown_path)[shown_path]
        path = file.path
        folders = [s.location for s in enclosing(path, self._sources) if s.location != path]
        root = folders[-1] if folders else posixpath.dirname(path)
        if root in self._unreachable:
            return None
        try:
            if (data := read_if_unchanged(file, "meshes", self._limits)) is None:
                return None
            geometry_only = is_geometry_only(data, path, self._limits)
            return _Checked(
                identity=_identity(path),
                link_rank=(Path(path).is_symlink(), os.path.realpath(path) != path),
                side_files=None if geometry_only else self._side_files(root, path, data),
                geometry_only=geometry_only,
            )
        except UnavailableError:  # Each further request would wait for the service again.
            self._unreachable.add(root)
        except (OSError, files.UnreadError, LimitError):
            pass
        return None

    def _side_files(self, root: str, path: str, data: bytes) -> Hashable:
        names, contents = Digester("meshes", root, self._limits, referenced_files).side_files(
            path, data
        )
        # A file outside the source is never read, so it equals only itself.
        unread = (files.side_path(path, name) for name in names.keys() - contents.keys())
        return (
            frozenset((name, hashlib.sha256(side).digest()) for name, side in contents.items()),
            frozenset(os.path.realpath(side) for side in unread if os.path.lexists(side)),
        )


def _identity(path: str) -> Hashable:
    """The device number is left out, because two mounts of one share have different ones."""
    if files.is_s3(path):
        return path
    found = Path(path).stat()
    # Some network file systems report no inode numbers.
    return (
        (found.st_ino, found.st_mtime_ns, found.st_size) if found.st_ino else Path(path).resolve()
    )
