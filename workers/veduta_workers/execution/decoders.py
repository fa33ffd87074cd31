"""Worker processes that decode uploads, so that a decoder's crash or hang costs one request."""

import base64
import importlib
import logging
import pickle
import queue
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from veduta_schemas.errors import InputError, VedutaError, error_with_code
from veduta_schemas.record import Fault
from veduta_schemas.settings import Settings
from veduta_workers.execution.worker_process import ChildDiedError, WorkerProcess

log = logging.getLogger(__name__)
T = TypeVar("T")
_TIMEOUT_S = 120


class Decoders:
    """Any thread may use it. A process is started when none is idle, and the warmest goes first."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._timeout_s = settings.task_timeout_s or _TIMEOUT_S
        self._processes: list[WorkerProcess] = []
        self._idle: queue.LifoQueue[WorkerProcess] = queue.LifoQueue()

    def call(self, decode: Callable[[], T]) -> T:
        """Raise `InputError` if the process dies, hangs or runs out of memory."""
        try:
            process = self._idle.get_nowait()
        except queue.Empty:
            self._processes.append(process := WorkerProcess(self._settings, threads=None))
        try:
            result = _loads(process.ask("decode", _dumps(decode), self._timeout_s))
        except ChildDiedError as error:
            raise InputError(f"could not be read: its decoder {error}") from None
        finally:
            self._idle.put(process)
        if isinstance(result, Fault):
            raise error_with_code(result.code, result.message)
        return result

    def warm_up(self) -> None:
        self.call(partial(_import, "veduta_workers.io.images"))

    def close(self) -> None:
        for process in self._processes:
            process.close()


def answer(request: bytes) -> str:
    """In the worker process: make one call, and return its result or its fault as one line."""
    try:
        return _dumps(_loads(request)())
    except VedutaError as error:
        return _dumps(Fault(code=error.code, message=str(error)))
    except Exception:
        log.exception("a decoder failed")
        return _dumps(Fault(code=InputError.code, message="could not be read; it may be damaged"))


def _import(module: str) -> None:
    importlib.import_module(module)


def _dumps(value: object) -> str:
    return base64.b64encode(pickle.dumps(value)).decode()


def _loads(line: str | bytes) -> Any:
    return pickle.loads(base64.b64decode(line))
