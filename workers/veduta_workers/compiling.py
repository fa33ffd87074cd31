"""Noticing when Numba compiles a kernel, which takes seconds, once for each installation."""

import sys
from collections.abc import Callable

COMPILING = "Compiling kernels (first use only)"


def on_compiling(report: Callable[[bool], object]) -> None:
    """Call `report(True)` when this process starts to compile, and `report(False)` when it ends.

    A kernel that is loaded from the cache reports nothing. Numba is slow to import and many
    commands never need it, so the listener is registered only when something else imports it.
    """
    if "numba" in sys.modules:
        _listen(report)
    else:
        sys.meta_path.insert(0, _ImportWatcher(report))


class _ImportWatcher:
    def __init__(self, report: Callable[[bool], object]) -> None:
        self._report = report

    def find_spec(self, name: str, path: object, target: object = None) -> None:
        if name == "numba.core.dispatcher":  # The module that sends the events.
            _listen(self._report)


def _listen(report: Callable[[bool], object]) -> None:
    from numba.core import event

    class Listener(event.Listener):
        depth = 0
        """A kernel's callees compile within it. Numba's lock admits one thread at a time."""

        def on_start(self, _: event.Event) -> None:
            self.depth += 1
            if self.depth == 1:
                report(True)

        def on_end(self, _: event.Event) -> None:
            self.depth -= 1
            if self.depth == 0:
                report(False)

    event.register("numba:compile", Listener())
