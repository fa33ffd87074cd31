"""What a stage is, and how its results are named."""

import hashlib
import importlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from veduta_schemas.errors import RefusedError
from veduta_schemas.limits import Limits
from veduta_schemas.record import Record
from veduta_schemas.work import Queue
from veduta_workers.storage.bundle import Bundle

R = TypeVar("R", bound=Record)
RESULTS = "results/"


@dataclass(frozen=True)
class Inputs:
    """All that a stage sees of one task."""

    key: str
    limits: Limits
    params: Any
    """The JSON value that the job gave."""
    name: str
    """The file's name, for its suffix. A result must not depend on the rest of it."""
    data: bytes
    side_files: Mapping[str, bytes]
    read_all: Callable[[Iterable[str]], Iterator[Bundle]]
    """Yields earlier results, by keys that the job listed as this task's needs."""

    @property
    def seed(self) -> int:
        """A 31-bit seed that follows from the key, so that results repeat."""
        return int(self.key[:8], 16) >> 1

    def read(self, key: str) -> Bundle:
        return next(self.read_all([key]))


@dataclass(frozen=True)
class Stage(Generic[R]):
    """A function from a task to a result. It raises `InputError` when the input is at fault."""

    name: str
    """`meshes.describe` names `DESCRIBE` in `veduta_workers.meshes.stages`."""
    version: int
    """Raise it whenever the same input and recipe would give another result."""
    recipe_type: type[R]
    run: Callable[[R, Inputs], Bundle]
    prepare: Callable[[R], object] = lambda recipe: None
    """Loads models and compiles kernels, once a process. No failure here is an input's."""
    queue: Queue = "bulk"
    timeout_s: float = 600

    def folder(self, recipe: R) -> str:
        """Return where packs made under this recipe are kept."""
        identity = digest_of(self.version, recipe.model_dump(mode="json"))[:12]
        return f"{RESULTS}{self.name.replace('.', '/')}-{identity}/"


def result_key(folder: str, identity: str) -> str:
    """Return the key of the result that a stage's folder holds for one input."""
    return hashlib.sha256(f"{folder}{identity}".encode()).hexdigest()[:32]


def digest_of(*parts: Any) -> str:
    """Hash JSON values to 32 hexadecimal digits."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def find_stage(name: str) -> Stage[Any]:
    if re.fullmatch(r"(meshes|photos)\.[a-z_]+", name):
        kind, _, attribute = name.partition(".")
        module = importlib.import_module(f"veduta_workers.{kind}.stages")
        if isinstance(stage := getattr(module, attribute.upper(), None), Stage):
            return stage
    raise RefusedError(f"it has no stage named {name}")
