"""What the next snapshot holds, given the scan and how each file's task ended."""

from collections import defaultdict
from dataclasses import dataclass, field

from veduta.pipeline.job import Item
from veduta.pipeline.run import Run
from veduta.pipeline.state import State
from veduta.sources.scan import Scan
from veduta_schemas.record import shown
from veduta_schemas.sources import FailedFile, SourceFile
from veduta_workers.stage import result_key


@dataclass
class Contents:
    files: list[SourceFile] = field(default_factory=list)
    """The catalog: indexed files, and those that failed."""
    items: list[Item] = field(default_factory=list)
    failed: list[FailedFile] = field(default_factory=list)
    keys: set[str] = field(default_factory=set)
    """The per-file results that the catalog refers to."""
    pending: bool = False
    """Some files have no result yet."""
    unread: list[str] = field(default_factory=list)
    """Files that were listed but could not be read."""
    lost: list[str] = field(default_factory=list)
    """Those among them that were indexed, and of which no result is left."""

    @property
    def indexed(self) -> int:
        return sum(len(item.paths) for item in self.items)


def gather(run: Run, folder: str, scan: Scan, state: State) -> Contents:
    """A file that is not done yet, or could not be read, keeps its earlier form if it has one."""
    contents = Contents()
    was_failed = {failure.path for failure in state.manifest.failed} if state.manifest else set()
    copies: dict[tuple[str, str], list[str]] = defaultdict(list)
    failing: dict[str, str] = {}
    for path, file in sorted(scan.files.items()):
        key = result_key(folder, file.digest)
        result = run.known.get(key)
        if result and result.verdict != "done":
            failing[path] = key
        if result is None or result.verdict == "unread":
            contents.pending |= result is None
            contents.unread += [path] if result else []
            old = state.files.get(path)
            if old and run.is_done(old_key := result_key(folder, old.digest)):
                file, key = old, old_key
            elif old and result and shown(path) not in was_failed:
                contents.lost.append(path)
                continue
            elif not old:
                continue
        contents.files.append(file)
        contents.keys.add(key)
        if run.is_done(key):
            copies[file.digest, key].append(path)
    contents.items = [Item(*ids, tuple(paths)) for ids, paths in sorted(copies.items())]
    by_key = run.failures(failing.values())
    reasons = {path: by_key[key] for path, key in failing.items()} | scan.unreadable
    contents.failed = [FailedFile(path=shown(p), reason=r) for p, r in sorted(reasons.items())]
    return contents
