"""Lets a service have untrusted files decoded in another process, whichever code asks for them."""

import functools
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Concatenate, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
call_elsewhere: ContextVar[Callable[[Callable[[], Any]], Any]] = ContextVar("call_elsewhere")
"""Runs a picklable call in another process. Where it is not set, files are decoded in place."""


class Untrusted(bytes):
    """The content of a file that came over the network."""


def isolated(reader: Callable[Concatenate[bytes, P], T]) -> Callable[Concatenate[bytes, P], T]:
    """Decorate a module's function that decodes its first argument, and returns a picklable."""

    @functools.wraps(reader)
    def read(data: bytes, /, *arguments: P.args, **options: P.kwargs) -> T:
        if isinstance(data, Untrusted) and (call := call_elsewhere.get(None)):
            return call(functools.partial(read, data, *arguments, **options))
        return reader(data, *arguments, **options)

    return read
