"""Worker processes that decode uploads, so that a decoder's crash or hang costs one request."""

import importlib
import json
import logging
import pickle
import queue
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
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
            # A large file passes far sooner through a private folder than as a line of text.
            with tempfile.TemporaryDirectory(prefix="veduta-") as folder:
                _save(decode, exchange := Path(folder) / "call")
                process.ask("decode", json.dumps(str(exchange)), self._timeout_s)
                result = _load(exchange)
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


def answer(request: bytes) -> None:
    """In the worker process: make the call that a file holds, and put its outcome in that file."""
    exchange = Path(json.loads(request))
    try:
        _save(_load(exchange)(), exchange)
    except VedutaError as error:
        _save(Fault(code=error.code, message=str(error)), exchange)
    except Exception:
        log.exception("a decoder failed")
        _save(Fault(code=InputError.code, message="could not be read; it may be damaged"), exchange)


def _import(module: str) -> None:
    importlib.import_module(module)


def _save(value: object, path: Path) -> None:
    path.unlink(missing_ok=True)  # ext4 would flush a file that was truncated and written again.
    with path.open("wb") as file:
        pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        return pickle.load(file)
