"""The `veduta` command. Its modules import nothing heavy until a command runs."""

import atexit
import functools
import gc
import importlib
import itertools
import json
import logging
import signal
import sys
from typing import Annotated, NoReturn

import typer

import veduta
import veduta_schemas
from veduta.cli.output import note, prepare_streams, printable, say
from veduta_schemas.errors import UnavailableError, UsageError, VedutaError
from veduta_workers.compiling import COMPILING, on_compiling

_MODULES = (
    *("meshes", "search", "identify", "duplicates", "evaluation", "photos", "photo_search"),
    *("corrections", "demo", "serve", "queued", "operate", "schedules", "annotations", "upkeep"),
)

app = typer.Typer(
    help="Find 3D models from photos, sketches and words. Recover where photos were taken from.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _module in _MODULES:
    app.add_typer(importlib.import_module(f"veduta.cli.{_module}").commands)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"veduta {veduta.__version__}")
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        note(record.getMessage())


class _Interrupt:
    """A signal handler that remembers being called.

    A library that is interrupted while it is imported may raise an error of its own instead.
    """

    happened = False

    def __call__(self, number: int, frame: object) -> None:
        self.happened = True
        raise KeyboardInterrupt


def main() -> None:
    """Exit with 0 when done, 3 if some files failed, 2 on wrong usage, 1 if nothing was done."""
    gc.set_threshold(100_000)  # Importing numba makes many objects, and no garbage.
    atexit.register(gc.freeze)  # Skips the slow garbage collection at exit.
    veduta_schemas.DESCRIBE_FIELDS = "serve" in sys.argv
    prepare_streams()
    logging.basicConfig(handlers=[_Notes()], level=logging.WARNING)
    announce = functools.cache(lambda: note(f"{COMPILING}..."))
    on_compiling(lambda started: announce())
    interrupt = _Interrupt()
    heeded = [n for n in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(n) != signal.SIG_IGN]
    try:
        for number in heeded:
            signal.signal(number, interrupt)
        _run_command()
    except (KeyboardInterrupt, Exception):
        if not interrupt.happened:
            raise
        sys.exit(130)
    finally:
        for number in heeded:
            signal.signal(number, signal.SIG_DFL)


def _run_command() -> None:
    as_json = "--json" in itertools.takewhile("--".__ne__, sys.argv)
    try:
        # On Windows, typer would replace the pattern in `--exclude "*.bak"` by files' names.
        sys.exit(app(prog_name="veduta", standalone_mode=not as_json, windows_expand_args=False))
    except typer.TyperException as error:
        _fail(UsageError(error.format_message()), as_json)
    except VedutaError as error:
        _fail(error, as_json)
    except OSError as error:
        _fail(UnavailableError(str(error)), as_json)


def _fail(error: VedutaError, as_json: bool) -> NoReturn:
    """With `--json`, standard output gets the same object as an HTTP reply would hold."""
    note(f"error: {error}")
    if as_json:
        say(json.dumps({"error": {"code": error.code, "message": printable(str(error))}}))
    sys.exit(2 if isinstance(error, UsageError) else 1)
