"""What a stage is, and how a worker finds one by its name."""

import importlib
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from veduta_schemas.errors import RefusedError
from veduta_schemas.limits import Limits
from veduta_schemas.record import Recipe
from veduta_schemas.snapshots import Manifest
from veduta_schemas.work import Queue
from veduta_workers.storage.bundle import Bundle
from veduta_workers.storage.keys import result_folder
from veduta_workers.storage.snapshots import COMMANDS

R = TypeVar("R", bound=Recipe)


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

    def read(self, key: str) -> Bundle:
        return next(self.read_all([key]))


@dataclass(frozen=True)
class Stage(Generic[R]):
    """A function from a task to a result. It raises `InputError` when the input is at fault."""

    name: str
    """Workers look for `meshes.describe` among the stages of `veduta_workers.meshes.stages`."""
    version: int
    """Raise it whenever the same input and recipe would give another result."""
    recipe_type: type[R]
    run: Callable[[R, Inputs], Bundle]
    prepare: Callable[[R], object] = lambda recipe: None
    """Loads models and compiles kernels, once a process. No failure here is an input's."""
    queue: Queue = "bulk"
    timeout_s: float = 600
    comparable_since: int | None = None
    """The oldest version whose results a query can be compared with. None means only this one."""

    def folder(self, recipe: R) -> str:
        """Return where packs made under this recipe are kept."""
        return result_folder(self.name, self.version, recipe.identity())

    def require_comparable(self, manifest: Manifest) -> None:
        """Refuse a query whose descriptors could not be compared with the collection's."""
        stored = manifest.versions.get(self.name, self.version)
        made = f"the collection {manifest.collection} was made by version {stored} of {self.name}"
        if stored > self.version:
            raise RefusedError(f"{made}, and this Veduta has version {self.version}; upgrade it")
        if stored < (self.comparable_since or self.version):
            command = f"veduta {COMMANDS[manifest.kind]} -c {manifest.collection}"
            raise RefusedError(f"{made}, which cannot answer this query; `{command}` updates it")


def find_stage(name: str) -> Stage[Any]:
    if re.fullmatch(r"(meshes|photos)\.[a-z_]+", name):
        module = importlib.import_module(f"veduta_workers.{name.partition('.')[0]}.stages")
        for stage in vars(module).values():
            if isinstance(stage, Stage) and stage.name == name:
                return stage
    raise RefusedError(f"it has no stage named {name}")
