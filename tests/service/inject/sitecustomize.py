"""Loaded by every Python process of a fault test, to make chosen inputs misbehave.

A file's name picks its fault. `FAULT_LOG` gets a line for each task, `FAULT_PAUSE_S` slows each,
`FAULT_VERSION` stands for another release, and `FAULT_HIDE` is a folder that cannot be opened.
"""

import ctypes
import dataclasses
import os
import sys
import time


def _hide(event, arguments):
    if event in ("open", "os.scandir") and str(arguments[0]).startswith(os.environ["FAULT_HIDE"]):
        raise FileNotFoundError(2, "No such file or directory")


def _misbehave(name):
    if "segfault" in name:
        ctypes.string_at(0)
    if "hang" in name:
        ctypes.PyDLL(None).sleep(1000)  # In native code, holding the GIL.
    if "giant" in name:
        bytearray(2**60)
    if "leak" in name:
        held = []
        for _ in range(100):
            held.append(b"x" * 2**25)
            time.sleep(0.03)


def _wrap(stage):
    def run(recipe, inputs):
        _misbehave(inputs.name)
        time.sleep(float(os.getenv("FAULT_PAUSE_S", "0")))
        result = stage.run(recipe, inputs)
        with open(os.environ["FAULT_LOG"], "a") as log:  # noqa: PTH123
            print(os.getpid(), inputs.name, file=log)
        return result

    version = int(os.getenv("FAULT_VERSION", stage.version))
    return dataclasses.replace(stage, run=run, version=version)


if "FAULT_HIDE" in os.environ:
    sys.addaudithook(_hide)
if "veduta_workers.execution.child" in sys.orig_argv:
    from veduta_workers.execution import batches

    _find = batches.find_stage
    batches.find_stage = lambda name: _wrap(_find(name))
