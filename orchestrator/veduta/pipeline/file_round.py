"""The per-file round: which files need a task, and what the next snapshot holds afterwards."""

import posixpath
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from veduta.annotations.ids import IdChanges, assign_ids
from veduta.pipeline.job import Item, Job
from veduta.pipeline.run import Run, Work
from veduta.pipeline.state import State
from veduta.sources.scan import Scan
from veduta.sources.selection import is_in_inbox
from veduta_schemas.record import shown
from veduta_schemas.sources import FailedFile, SourceFile
from veduta_workers.storage.keys import result_key


@dataclass
class Contents:
    files: list[SourceFile] = field(default_factory=list)
    """The catalog: indexed files, and those that failed."""
    items: list[Item] = field(default_factory=list)
    results: set[str] = field(default_factory=set)
    """The keys of the files' results, of both stages."""
    failed: list[FailedFile] = field(default_factory=list)
    sliced: list[str] = field(default_factory=list)
    """Files that turned out to hold a print job and no mesh."""
    id_changes: IdChanges = field(default_factory=IdChanges)
    pending: bool = False
    """Some files have no result yet."""
    unread: list[str] = field(default_factory=list)
    """Files that were listed but could not be read."""
    lost: list[str] = field(default_factory=list)
    """Those among them that were indexed, and of which no result is left."""

    @property
    def indexed(self) -> int:
        return sum(len(item.paths) for item in self.items)


class FileRound:
    """Each distinct content without a usable result gets a task, and perhaps a second one."""

    def __init__(self, job: Job, run: Run, scan: Scan, state: State) -> None:
        self._job, self._run, self._scan = job, run, scan
        self.recipe = job.file_recipe(run.recipe)
        self._folder = job.stage.folder(self.recipe)
        best_last = sorted(scan.files.values(), key=lambda f: (not f.missing, f.path in scan.seen))
        self._readable = {file.digest: file for file in best_last}
        self._keys = {digest: result_key(self._folder, digest) for digest in self._readable}
        run.known.unusable((file.result for file in state.files.values()), run.verify)
        absent = run.known.missing(self._folder, self._keys.values(), run.verify)
        due = [file for digest, file in self._readable.items() if self._keys[digest] in absent]
        # A file that may be gone keeps its result of an earlier version or recipe.
        reused = {f.digest: f.result for f in due if run.is_done(f.result) and self._may_be_gone(f)}
        version = state.manifest.versions.get(job.stage.name) if state.manifest else None
        if job.indexes_results and due and version == job.stage.version:
            held = {f.digest: f.result for f in state.files.values() if run.is_done(f.result)}
            reused |= {f.digest: held[f.digest] for f in due if f.digest in held}
        self._keys |= reused
        earlier = self._earlier_results(state) if job.recognises_edits and due else {}
        self.work = [
            Work(digest, key, [key] if key else (), self._readable[digest])
            for digest in sorted(file.digest for file in due if file.digest not in reused)
            for key in [earlier.get(digest)]
        ]
        self.second_work = self._plan_second_tasks()

    @property
    def files_due(self) -> int:
        """How many distinct contents need a task of either stage."""
        first = {self._keys[work.identity] for work in self.work}
        return len(first | {work.needs[0] for work in self.second_work})

    def compute(self, state: State, deadline: float, pause_between: bool) -> int:
        """Finish the first stage, and then the second, unless the deadline passes.

        With `pause_between`, return once the first stage is finished, if it had anything left to
        do. Return how many files went through their last stage.
        """
        job, run, before = self._job, self._run, self._run.computed
        keys = run.compute(job.stage, self.recipe, self.work, job.phase, deadline)
        between = run.computed
        if not all(map(run.known.get, keys)) or (pause_between and between > before):
            return 0 if self.second_work else between - before
        if second := list(self._ready_second_tasks(state)):
            if self.second_work and not run.settings.broker:
                job.before_second_stage(run.recipe)
            run.compute(job.stages[1], run.recipe, second, job.second_phase, deadline)
        return run.computed - between or between - before

    def _may_be_gone(self, file: SourceFile) -> bool:
        """An inbox that this run did not scan may have been emptied since the last scan."""
        scan = self._scan
        return file.missing or (file.path not in scan.seen and is_in_inbox(file.path, scan.sources))

    def _plan_second_tasks(self) -> list[Work]:
        run = self._run
        tasks = [
            task
            for digest, key in self._keys.items()
            if run.is_done(key) or run.known.get(key) is None
            if (task := self._job.second_task(run, self._readable[digest], key))
        ]
        return [w for _, w in run.plan(self._job.stages[1], run.recipe, tasks)[1]] if tasks else []

    def _ready_second_tasks(self, state: State) -> Iterator[Work]:
        """Yield a task for each finished result, or else for the file's previous result."""
        for path, file in self._scan.files.items():
            key = self._keys[file.digest]
            if not self._run.is_done(key) and (old := state.files.get(path)):
                file, key = old, old.result
            if task := self._second_task(file, key):
                yield task

    def _second_task(self, file: SourceFile, key: str) -> Work | None:
        if not self._run.is_done(key):
            return None
        return self._job.second_task(self._run, self._readable.get(file.digest, file), key)

    def _second_key(self, file: SourceFile, key: str) -> str | None:
        task = self._second_task(file, key)
        return result_key(self._second_folder, task.identity) if task else None

    @cached_property
    def _second_folder(self) -> str:
        return self._job.stages[1].folder(self._run.recipe)

    def _is_complete(self, file: SourceFile) -> bool:
        return self._run.is_done(self._second_key(file, file.result) or file.result)

    def _is_publishable(self, file: SourceFile, state: State) -> bool:
        """Tell whether a file is complete, or may be published before its second task is done."""
        if self._is_complete(file):
            return True
        if not (self._job.publishes_early and self._run.is_done(file.result)):
            return False
        second = self._run.known.get(self._second_key(file, file.result) or "")
        return second is None or (second.verdict == "unread" and self._was_early(state))

    def _was_early(self, state: State) -> bool:
        """Tell whether the last snapshot may hold files whose second task had not been done."""
        recipe = self._run.recipe.model_dump(mode="json")
        return bool(
            state.manifest and not state.manifest.settled and state.manifest.recipe == recipe
        )

    def gather(self, state: State) -> Contents:
        """A file that is not done yet, or could not be read, keeps any earlier form."""
        run, scan, contents = self._run, self._scan, Contents()
        same_content = self._match_edited_files(state) if self._job.recognises_edits else {}
        was_failed = {f.path for f in state.manifest.failed} if state.manifest else set()
        files, failing = [], {}
        for path, file in sorted(scan.files.items()):
            if file.missing and not run.is_done(self._keys[file.digest]) and file.result:
                earlier = run.known.get(file.result)
                if earlier and earlier.verdict == "failed":
                    continue  # It was never indexed, and now it is gone.
            key = self._keys[file.digest]
            last = self._second_key(file, key) or key
            result = run.known.get(last)
            if result and result.verdict == "sliced":
                contents.sliced.append(shown(path))
            elif result and result.verdict != "done":
                failing[path] = last
            if result is None or result.verdict == "unread":
                contents.pending |= result is None
                contents.unread += [path] if result else []
                old = state.files.get(path)
                if old and self._is_complete(old):
                    file, key = old, old.result
                elif self._is_publishable(file.model_copy(update={"result": key}), state):
                    pass
                elif old is None:
                    continue
                elif result and shown(path) not in was_failed:
                    contents.lost.append(path)
                    continue
            files.append(file if file.result == key else file.model_copy(update={"result": key}))
        contents.files, contents.id_changes = assign_ids(
            files, state.files, same_content, state.annotations
        )
        contents.items = self._items(contents.files, state)
        seconds = (self._second_key(file, file.result) for file in contents.files)
        contents.results = {file.result for file in contents.files} | set(filter(None, seconds))
        by_key = run.failures(failing.values())
        reasons = {path: by_key[key] for path, key in failing.items()} | scan.unreadable
        contents.failed = [FailedFile(path=shown(p), reason=r) for p, r in sorted(reasons.items())]
        return contents

    def _earlier_results(self, state: State) -> dict[str, str]:
        """Return, by new digest, the result of the file that it is likely an edit of."""
        replaced = {posixpath.basename(file.path): file for file in self._departed(state)}
        found = {}
        for digest, file in self._readable.items():
            old = state.files.get(file.path) or replaced.get(posixpath.basename(file.path))
            current = old and old.digest != digest and result_key(self._folder, old.digest)
            if old and old.result == current and self._run.is_done(old.result):
                found[digest] = old.result
        return found

    def _departed(self, state: State) -> list[SourceFile]:
        """Return the indexed files whose content this scan no longer found anywhere."""
        return [
            file
            for file in state.files.values()
            if (now := self._readable.get(file.digest)) is None
            or (now.missing and not file.missing)
            if self._run.is_done(file.result)
        ]

    def _match_edited_files(self, state: State) -> dict[str, SourceFile]:
        """Pair each new digest with a departed file that differs from it only in metadata."""
        run, known = self._run, {file.digest for file in state.files.values()}
        new = [d for d, key in self._keys.items() if d not in known and run.is_done(key)]
        departed = self._departed(state) if new else []
        if not departed:
            return {}
        fingerprints = map(self._job.fingerprint, run.read_all(file.result for file in departed))
        earlier = defaultdict(list)
        for file, fingerprint in zip(departed, fingerprints, strict=True):
            earlier[fingerprint].append(file)
        matched = {}
        for digest, result in zip(new, run.read_all(map(self._keys.__getitem__, new)), strict=True):
            if candidates := earlier[self._job.fingerprint(result)]:
                path = self._readable[digest].path
                matched[digest] = max(candidates, key=lambda file: file.path == path)
        superseded = {file.digest for file in matched.values()}
        for path in [path for path, f in self._scan.files.items() if f.digest in superseded]:
            del self._scan.files[path]
        return matched

    def _items(self, files: list[SourceFile], state: State) -> list[Item]:
        copies = defaultdict(list)
        for file in files:
            if self._is_publishable(file, state):
                copies[file.digest].append(file)
        items = []
        for digest, group in sorted(copies.items()):
            listed = [file for file in group if not file.missing] or group
            best = max(listed, key=lambda file: file.path in self._scan.seen)
            paths = tuple(file.path for file in listed)
            second = self._second_key(best, best.result) if self._is_complete(best) else None
            items.append(Item(digest, best.result, paths, best.id, best.origin, best, second))
        return items
