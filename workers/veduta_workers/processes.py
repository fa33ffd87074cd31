"""Starting and watching child processes, in the same way on every system."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping
from typing import Any, BinaryIO

import psutil

_FIRST_WINDOWS_EXCEPTION = 0xC0000000


def start_module(
    module: str,
    *arguments: str,
    env: Mapping[str, str] = os.environ,
    interruptible: bool = False,
    **options: Any,
) -> subprocess.Popen[bytes]:
    """Run a module in a new Python process. `options` are those of `subprocess.Popen`.

    Unless the child is `interruptible`, Ctrl-C reaches only the parent, which then stops it.
    """
    python = sys.executable
    if sys.platform == "win32":
        # A virtual environment's python.exe only starts the real one, whose memory would go unseen.
        python, env = sys._base_executable, {**env, "__PYVENV_LAUNCHER__": sys.executable}
        options["creationflags"] = 0 if interruptible else subprocess.CREATE_NEW_PROCESS_GROUP
    else:
        options["start_new_session"] = not interruptible
    return subprocess.Popen([python, "-P", "-m", module, *arguments], env=env, **options)


def take_standard_input() -> BinaryIO:
    """Return the pipe from the parent, and put the null device in its place.

    On Windows, OpenBLAS inspects standard input while it loads. That waits for any read that
    another thread has pending on the same pipe, so importing scipy would hang.
    """
    from_parent = os.fdopen(os.dup(0), "rb")
    null = os.open(os.devnull, os.O_RDONLY)
    os.dup2(null, 0)
    os.close(null)
    return from_parent


def resident_bytes(pid: int) -> int:
    """Return the memory that a process holds, or 0 if it has ended."""
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.Error:
        return 0


def describe_exit(status: int) -> str:
    if status == -9:
        return "was killed, perhaps for running out of memory"
    if status < 0:
        return f"crashed with {signal.Signals(-status).name}"
    if status >= _FIRST_WINDOWS_EXCEPTION:
        return f"crashed with exception 0x{status:X}"
    return f"crashed with exit status {status}"
