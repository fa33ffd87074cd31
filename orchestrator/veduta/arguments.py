"""Checking the arguments of the public methods against their annotations.

This checks only the kind of each value, and passes it on as it is. pydantic would convert values,
and build a validator for each method, which a short command cannot afford.
"""

import functools
import inspect
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar, get_args, get_origin

from veduta_schemas.errors import ArgumentError

C = TypeVar("C", bound=type)
_WIDER: dict[type, Any] = {int: numbers.Integral, float: numbers.Real}
_NAMES: dict[object, str] = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    bytes: "bytes",
    os.PathLike: "a path",
    Callable: "a function",
    type(None): "None",
}


def checks_arguments(cls: C) -> C:
    """Make a class's public methods raise `ArgumentError`, and take a list in place of `*args`."""
    for name, member in list(vars(cls).items()):
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            setattr(cls, name, _checked(member))
    return cls


def _checked(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = functools.cache(lambda: inspect.signature(method))
    title = method.__qualname__.removesuffix(".__init__").rpartition(".")[2]

    @functools.wraps(method)
    def checking(*args: Any, **keywords: Any) -> Any:
        try:
            bound = signature().bind(*args, **keywords)
        except TypeError as error:
            raise ArgumentError(f"{title}(): {error}") from None
        for name, value in bound.arguments.items():
            bound.arguments[name] = _checked_argument(signature().parameters[name], value)
        return method(*bound.args, **bound.kwargs)

    return checking


def _checked_argument(parameter: inspect.Parameter, value: Any) -> Any:
    kind = parameter.annotation
    if parameter.kind is parameter.VAR_POSITIONAL:
        return tuple(_require(parameter.name, one, kind) for one in _flattened(value, kind))
    if parameter.kind is not parameter.VAR_KEYWORD:
        return _require(parameter.name, value, kind)
    if get_origin(kind) is not typing.Unpack:
        return value
    known = get_args(kind)[0].__annotations__
    if unknown := value.keys() - known.keys():
        raise ArgumentError(f"{min(unknown)}: no such keyword; give {', '.join(sorted(known))}")
    return {name: _require(name, one, known[name]) for name, one in value.items()}


def _flattened(values: Iterable[Any], kind: Any) -> Iterator[Any]:
    for value in values:
        several = isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
        yield from value if several and not _fits(value, kind) else [value]


def _require(name: str, value: Any, kind: Any) -> Any:
    if isinstance(value, str) and "\0" in value and os.PathLike[str] in get_args(kind):
        raise ArgumentError(f"{name}: holds a null character, which no path can")
    if not _fits(value, kind):
        raise ArgumentError(f"{name}: takes {_describe(kind)}, not {reprlib.repr(value)}")
    return value


def _fits(value: Any, kind: Any) -> bool:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return any(_fits(value, part) for part in parts)
    if origin is typing.Annotated:
        return _fits(value, parts[0])
    if origin is Literal:
        return isinstance(value, str | int) and value in parts
    if origin in (Sequence, Iterable):
        if isinstance(value, list | tuple | set):
            return all(_fits(one, parts[0]) for one in value)
        return isinstance(value, Iterable) and not isinstance(value, str | bytes | dict)
    if origin is bool:
        return not isinstance(value, Iterable) and value in (True, False, None)
    if origin in (Any, inspect.Parameter.empty) or not isinstance(origin, type):
        return True  # A name that only the type checker knows.
    try:
        return isinstance(value, _WIDER.get(origin, origin))
    except TypeError:  # A protocol that cannot be checked at run time.
        return True


def _describe(kind: Any) -> str:
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin in (typing.Union, types.UnionType):
        paths = os.PathLike[str] in parts
        names = (_describe(part) for part in parts if not (paths and part is str))
        return " or ".join(dict.fromkeys(names))
    if origin is Literal:
        return " or ".join(map(repr, parts))
    if origin in (Sequence, Iterable):
        return f"a list of which each is {_describe(parts[0])}"
    return _NAMES.get(origin) or getattr(origin, "__name__", str(origin))
