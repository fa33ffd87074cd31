"""The source files behind a snapshot's models and photos, where this machine can reach them."""

from collections import defaultdict

from veduta_schemas.errors import NotFoundError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.storage.snapshots import Snapshot


def read_original(snapshot: Snapshot, id: str, limits: Limits) -> bytes:
    """Return the file with this id, from the first of its paths that still holds it."""
    return read_original_with_sides(snapshot, id, limits)[1][0]


def read_original_with_sides(
    snapshot: Snapshot, id: str, limits: Limits
) -> tuple[SourceFile, list[bytes]]:
    """Return a copy that is unchanged, with its contents and then those of its side files.

    The content is checked, so nothing that has since been put in its place is ever handed out.
    """
    copies = copies_of(snapshot, id)
    with files.SourceReader(limits) as reader:
        for file in copies:
            if contents := _unchanged_contents(file, snapshot.manifest.kind, reader):
                return file, contents
    raise unavailable_original(copies[0])


def copies_of(snapshot: Snapshot, id: str) -> list[SourceFile]:
    """Return the files that have this id, those that are quick to read first."""
    by_id = snapshot.opened(_files_by_id)
    copies = next(filter(None, map(by_id.get, snapshot.annotations.lineage(id))), None)
    if not copies:
        raise NotFoundError(f"the collection {snapshot.manifest.collection} has no file {id}")
    return sorted(copies, key=lambda file: not files.is_quick_to_read(file.path))


def unavailable_original(file: SourceFile) -> NotFoundError:
    if not files.stat_outer_file(file.path):
        return NotFoundError(f"{shown(file.path)} is gone, or cannot be read from this machine")
    what = "or a file that it names " * bool(files.side_names(file))
    return NotFoundError(
        f"{shown(file.path)} {what}has changed since it was indexed, or cannot be read; "
        "scan its folder again to take up the new version"
    )


def read_if_unchanged(file: SourceFile, kind: str, reader: files.SourceReader) -> bytes | None:
    """Return a file's bytes if it and its side files still have the indexed digest."""
    contents = _unchanged_contents(file, kind, reader)
    return contents[0] if contents else None


def _unchanged_contents(
    file: SourceFile, kind: str, reader: files.SourceReader
) -> list[bytes] | None:
    seen = reader.stat(file.path)
    if not seen or seen.size > min(file.size, reader.limits.max_file_bytes):
        return None
    try:
        contents = reader.read_with_sides(file)
    except files.UnreadError:
        return None
    salt = files.digest_salt(kind, file.path)
    unchanged = files.content_digest(salt, files.side_names(file), contents) == file.digest
    return contents if unchanged else None


def _files_by_id(snapshot: Snapshot) -> dict[str, list[SourceFile]]:
    found = defaultdict(list)
    for file in snapshot.files():
        found[file.id].append(file)
    return dict(found)
