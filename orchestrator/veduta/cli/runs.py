"""Showing a run: its progress while it lasts, and its report."""

import contextlib
import sys
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import typer

from veduta.cli.output import counted, duration, note, say, say_json

if TYPE_CHECKING:
    from veduta_schemas.runs import Progress, RunReport

ProgressCallback = Callable[["Progress"], None]
_LOG_INTERVAL_S = 5
_MAX_NAMED_FILES = 5


@contextlib.contextmanager
def progress_display() -> Iterator[ProgressCallback]:
    """Yield a `progress` callback: a bar on a terminal, and an occasional line in a log."""
    try:
        with (
            _progress_bar()
            if sys.stderr.isatty()
            else contextlib.nullcontext(_ProgressLog()) as show
        ):
            yield show
    except KeyboardInterrupt:
        note("Stopped. Finished work is kept, and the same command resumes from there.")
        raise typer.Exit(130) from None


def finish(report: "RunReport", as_json: bool) -> None:
    """Print a run's report, and exit with 3 if files failed."""
    for failure in report.failed:
        note(f"failed: {failure.path}: {failure.reason}")
    for warning in report.warnings:
        note(f"warning: {warning}")
    for repair in report.repaired:
        note(f"repaired: {repair}")
    if as_json:
        say_json(report)
    else:
        _summarise(report)
    if report.failed and not report.dry_run:
        raise typer.Exit(3)


def note_coverage(coverage: float) -> None:
    if coverage < 1:
        note(
            f"Indexing has not finished: {int(100 * coverage)}% of the models were compared by "
            "appearance, and the rest only by name and outline."
        )


def _summarise(report: "RunReport") -> None:
    changes = f"{report.added:,} added, {report.changed:,} changed, {report.removed:,} removed"
    if report.moved:
        changes += f" ({report.moved:,} of them still at another path)"
    files, tasks = counted(report.items, "file"), counted(report.computed, "task")
    if report.dry_run:
        say(f"{report.collection} would hold {files}: {changes}.")
        say(f"The run would compute {tasks}, in about {duration(report.cpu_s or 0)} of CPU time.")
    else:
        say(f"{report.collection} holds {files}: {changes}, {len(report.failed):,} failed.")
        verb = "Published snapshot" if report.published else "Nothing new since snapshot"
        say(f"Computed {tasks} in {duration(report.wall_s)}. {verb} {report.snapshot}.")
    changes_by_name = {
        "Added": report.added_files if report.added < report.items else [],
        "Changed": report.changed_files,
        "Removed": report.removed_files,
    }
    for title, paths in changes_by_name.items():
        if paths:
            say(f"{title}: {_first_names(paths)}")
    if report.failed:
        say(f"New failures: {_first_names(report.new_failures) or 'none'}")
    for suffix, paths in sorted(report.unread.items()):
        say(f"Not read, {counted(len(paths), suffix + ' file')}: {_first_names(paths)}")


def _first_names(paths: list[str]) -> str:
    more = ", ... (--json lists all)" * (len(paths) > _MAX_NAMED_FILES)
    return ", ".join(paths[:_MAX_NAMED_FILES]) + more


@contextlib.contextmanager
def _progress_bar() -> Iterator[ProgressCallback]:
    from rich import progress as bars
    from rich.console import Console

    columns = [
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[count]}"),
        bars.TimeRemainingColumn(),
    ]
    with bars.Progress(*columns, console=Console(stderr=True), transient=True) as display:

        def show(now: "Progress") -> None:
            count = f"{now.done:,}/{now.total:,}" if now.total else ""
            if [(t.description, t.total) for t in display.tasks] != [(now.phase, now.total)]:
                for task in display.task_ids:
                    display.remove_task(task)
                display.add_task(now.phase, total=now.total, count=count)
            display.update(display.task_ids[0], completed=now.done, count=count)

        yield show


class _ProgressLog:
    def __init__(self) -> None:
        self._phase: tuple[str, int | None] | None = None
        self._began = self._shown = time.monotonic()

    def __call__(self, progress: "Progress") -> None:
        now = time.monotonic()
        if self._phase != (progress.phase, progress.total):
            self._phase, self._began = (progress.phase, progress.total), now
        if now < self._shown + _LOG_INTERVAL_S:
            return
        self._shown, line = now, progress.phase
        if progress.total:
            line += f": {progress.done:,} of {progress.total:,}"
            if progress.done:
                left_s = (now - self._began) * (progress.total / progress.done - 1)
                line += f", about {duration(left_s)} left"
        note(line)
