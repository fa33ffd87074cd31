"""One task in a child process, which stops as after Ctrl-C when its standard input is closed.

Closing a pipe works on every system, unlike a signal, and also happens when the parent dies.
"""

import _thread
import contextlib
import faulthandler
import logging
import os
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import BinaryIO, cast

from veduta.client import Veduta
from veduta.pipeline.leases import reserved_run_id
from veduta_schemas.errors import UnavailableError, VedutaError, error_with_code
from veduta_schemas.record import Fault, shown
from veduta_schemas.settings import Settings
from veduta_workers.execution.logs import log_as_json
from veduta_workers.processes import describe_exit, start_module, take_standard_input

log = logging.getLogger("veduta.run")
Task = Callable[[Veduta], object]
"""It and its result must be picklable."""
_SHUTDOWN_GRACE_S = 20
_STOPPED = 130


class StoppedError(VedutaError):
    """A run was cancelled, or its service was shut down."""

    code = "stopped"

    def __init__(self) -> None:
        super().__init__("the run was stopped; what it had finished is kept")


class CrashedError(VedutaError):
    """A run's process was killed, or met an error that Veduta does not expect."""


class TaskProcess:
    def __init__(self, settings: Settings, run_id: str, task: Task) -> None:
        """Start the task. The first lease that it takes gets `run_id`."""
        request = pickle.dumps((settings, run_id, task))
        self._is_stopped = False
        self._child = start_module(__name__, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._input = cast(BinaryIO, self._child.stdin)
        with contextlib.suppress(OSError):  # `result` reports a child that has died.
            self._input.write(request)
            self._input.flush()

    def result(self) -> object:
        """Wait for the task, and return its result or raise its error."""
        with cast(BinaryIO, self._child.stdout) as output:
            answer = output.read()
        status, is_stopped = self._child.wait(), self._is_stopped
        self.stop()
        if status and is_stopped:
            raise StoppedError
        if status:
            raise CrashedError(f"the run's process {describe_exit(status)}; the log has the cause")
        if isinstance(result := pickle.loads(answer), Fault):
            raise error_with_code(result.code, result.message)
        return result

    def stop(self) -> None:
        self._is_stopped = True
        with contextlib.suppress(OSError):
            self._input.close()


def main() -> None:
    requests, answers = take_standard_input(), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Native libraries print to standard output.
    log_as_json()
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    try:
        settings, run_id, task = pickle.load(requests)
        threading.Thread(target=_interrupt_at_end, args=[requests], daemon=True).start()
        reserved_run_id.set(run_id)
        result = task(Veduta(settings=settings))
    except VedutaError as error:
        result = Fault(code=error.code, message=shown(str(error)))
    except OSError as error:
        result = Fault(code=UnavailableError.code, message=shown(str(error)))
    except KeyboardInterrupt:
        sys.exit(_STOPPED)
    except Exception:
        log.exception("run crashed")
        sys.exit(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with contextlib.suppress(OSError), answers:
        pickle.dump(result, answers)


def _interrupt_at_end(requests: BinaryIO) -> None:
    os.read(requests.fileno(), 1)  # A buffered read would hold a lock that exiting needs.
    # This watchdog needs no GIL, so it also ends a task that is deep in native code.
    faulthandler.dump_traceback_later(_SHUTDOWN_GRACE_S, exit=True)
    _thread.interrupt_main()


if __name__ == "__main__":
    main()
