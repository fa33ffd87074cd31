"""The source files behind a snapshot's models and photos, where this machine can reach them."""

from collections import defaultdict

from veduta_schemas.errors import NotFoundError
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.sources import SourceFile
from veduta_workers.io import files
from veduta_workers.storage.snapshots import Snapshot


def read_original(snapshot: Snapshot, id: str, limits: Limits) -> bytes:
    """Return the file with this id, from the first of its paths that still holds it.

    The content is checked, so nothing that has since been put in its place is ever handed out.
    """
    by_id = snapshot.opened(_files_by_id)
    copies = next(filter(None, map(by_id.get, snapshot.annotations.lineage(id))), None)
    if not copies:
        raise NotFoundError(f"the collection {snapshot.manifest.collection} has no file {id}")
    with files.SourceReader(limits) as reader:
        for file in sorted(copies, key=lambda file: not files.is_quick_to_read(file.path)):
            if (data := read_if_unchanged(file, snapshot.manifest.kind, reader)) is not None:
                return data
    raise NotFoundError(f"{shown(copies[0].path)} has changed, or cannot be read from this machine")


def read_if_unchanged(file: SourceFile, kind: str, reader: files.SourceReader) -> bytes | None:
    """Return a file's bytes if it and its side files still have the indexed digest."""
    seen = reader.stat(file.path)
    if not seen or seen.size > min(file.size, reader.limits.max_file_bytes):
        return None
    try:
        contents = reader.read_with_sides(file)
    except files.UnreadError:
        return None
    salt = files.digest_salt(kind, file.path)
    unchanged = files.content_digest(salt, files.side_names(file), contents) == file.digest
    return contents[0] if unchanged else None


def _files_by_id(snapshot: Snapshot) -> dict[str, list[SourceFile]]:
    found = defaultdict(list)
    for file in snapshot.files():
        found[file.id].append(file)
    return dict(found)
