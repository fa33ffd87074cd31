"""Staging files in the store for workers that cannot see their source.

Workers are first asked to read files in place. Once one of them cannot, the rest of the run's files
are copied. A worker checks each file's digest, so another file at the same path does no harm.

Members of tar, 7z, rar and nested archives are always copied, so that a run unpacks each such
archive once and not once a batch.
"""

from collections.abc import Callable, Sequence

from veduta_schemas.limits import Limits
from veduta_schemas.work import Task, Verdict
from veduta_workers.io import files
from veduta_workers.storage import Store, packs
from veduta_workers.storage.compression import zstd
from veduta_workers.storage.keys import STAGING, own_entries

_LEVEL = 1
"""Meshes in text formats shrink to under a third, for less CPU time than sending the rest takes."""


class Staging:
    """One pack of copies for each batch, deleted as soon as the batch has an outcome.

    `in_place` says which paths workers are known to see.
    """

    def __init__(
        self, store: Store, run: str, in_place: Callable[[str], bool], limits: Limits
    ) -> None:
        self._store = store
        self._folder = f"{STAGING}{run}/"
        self._in_place = in_place
        self._reader = files.SourceReader(limits)
        self._staged: set[str] = set()
        self._tries_in_place = True

    def can_copy(self, tasks: Sequence[Task]) -> bool:
        """Say whether any of these staged tasks would get a copy if a worker failed to read it."""
        return any(t.file and not t.copies and not self._in_place(t.file.path) for t in tasks)

    def copy_from_now_on(self) -> None:
        self._tries_in_place = False

    def stage(self, batch: str, tasks: Sequence[Task]) -> tuple[list[Task], dict[str, str]]:
        """Return the tasks as they can be sent, and why each of the others could not be read."""
        contents: dict[str, tuple[Verdict, bytes]] = {}
        parts: dict[str, list[str]] = {}
        unread: dict[str, str] = {}
        for task in tasks:
            if task.file and self._needs_copy(task.file.path):
                try:
                    read = self._reader.read_with_sides(task.file)
                except files.UnreadError as error:
                    unread[task.key] = str(error)
                    continue
                parts[task.key] = [f"{task.key}.{i}" for i in range(len(read))]
                contents |= {
                    part: ("done", zstd.compress(data, _LEVEL))
                    for part, data in zip(parts[task.key], read, strict=True)
                }
        if contents:
            self._staged.add(batch)
            copies = packs.write_pack(self._store, self._folder + batch, contents)
            tasks = [
                task.model_copy(update={"copies": [copies[p] for p in parts.get(task.key, ())]})
                for task in tasks
            ]
        return [task for task in tasks if task.key not in unread], unread

    def clear(self, batch: str) -> None:
        if batch in self._staged:
            self._store.delete(self._folder + batch)
            self._staged.remove(batch)

    def clear_all(self) -> None:
        self._reader.close()
        for batch in list(self._staged):
            self.clear(batch)

    def _needs_copy(self, path: str) -> bool:
        return not ((self._tries_in_place or self._in_place(path)) and files.is_quick_to_read(path))


def clear_after(store: Store, run: str) -> None:
    """Delete the copies that a dead run left."""
    for entry in list(own_entries(store, f"{STAGING}{run}/")):
        store.delete(entry.key)
