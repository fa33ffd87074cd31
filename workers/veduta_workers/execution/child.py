"""The child process that handles inputs, so that a crash cannot bring down a worker or a run.

It reads one request per line from standard input and answers `WorkerProcess` on standard output.
When its parent exits, it stores what it has finished and exits too.
"""

import faulthandler
import os
import queue
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO

from veduta_schemas.settings import Settings
from veduta_schemas.work import Batch
from veduta_workers.compiling import on_compiling
from veduta_workers.execution import decoders
from veduta_workers.execution.batches import BatchRunner
from veduta_workers.processes import take_standard_input
from veduta_workers.storage import open_store

_SHUTDOWN_GRACE_S = 10


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)  # Native libraries print to standard output.
    requests = take_standard_input()
    settings = Settings.model_validate_json(requests.readline())
    runner = BatchRunner(open_store(settings.store, settings.patience_s), settings.cache)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_read_requests, args=(requests, waiting, runner), daemon=True).start()
    try:
        _serve(waiting, settings, runner, lambda line: answers.write(line.encode() + b"\n"))
    except BrokenPipeError:
        _shut_down(runner)


def _serve(
    waiting: queue.SimpleQueue[bytes],
    settings: Settings,
    runner: BatchRunner,
    reply: Callable[[str], object],
) -> None:
    handler = None
    on_compiling(lambda started: reply("compiling" if started else "compiled"))
    while True:
        kind, _, body = waiting.get().partition(b" ")
        if kind == b"batch":
            reply(f"done {_run_batch(Batch.model_validate_json(body), runner, reply)}")
        elif kind == b"decode":
            decoders.answer(body)
            reply("done -")
        else:
            from veduta_workers.execution.queries import QueryHandler

            handler = handler or QueryHandler(settings)
            reply(f"done {handler.serve(kind.decode(), body)}")


def _run_batch(batch: Batch, runner: BatchRunner, reply: Callable[[str], object]) -> str:
    def on_task(key: str | None) -> None:
        reply(f"task {key or ''}")
        if key:
            _exit_after(batch.timeout_s + _SHUTDOWN_GRACE_S)
        else:
            faulthandler.cancel_dump_traceback_later()

    try:
        return runner.run(batch, on_task).model_dump_json()
    finally:
        faulthandler.cancel_dump_traceback_later()


def _read_requests(
    requests: BinaryIO, waiting: queue.SimpleQueue[bytes], runner: BatchRunner
) -> None:
    for line in requests:
        waiting.put(line)
    _shut_down(runner)


def _shut_down(runner: BatchRunner) -> None:
    _exit_after(_SHUTDOWN_GRACE_S)
    try:
        runner.store_finished()
    finally:
        os._exit(0)


def _exit_after(seconds: float) -> None:
    """This watchdog needs no GIL, so it also ends an orphan that hangs in native code."""
    faulthandler.dump_traceback_later(seconds, exit=True, file=sys.stderr)


if __name__ == "__main__":
    main()
