"""Options that several commands take."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta.client import Veduta
    from veduta.collection import Collection

Store = Annotated[
    str | None,
    Option(
        "--store", metavar="LOCATION", help="A folder or s3://bucket/prefix. [env: VEDUTA_STORE]"
    ),
]
Broker = Annotated[
    str | None,
    Option("--broker", metavar="URL", help="Redis, for Celery workers. [env: VEDUTA_BROKER]"),
]
CollectionName = Annotated[
    str, Option("-c", "--collection", metavar="NAME", help="The collection.")
]
AnyCollection = Annotated[
    str | None, Option("-c", "--collection", metavar="NAME", help="A mesh or photo collection.")
]
Under = Annotated[str | None, Option(metavar="PATH", help="Only models in this folder.")]
Size = Annotated[
    str | None, Option("--size", metavar="SIZE", help="Only this size: 40, 4cm, 40x20 or 30-50.")
]
Tag = Annotated[
    list[str] | None,
    Option("--tag", metavar="TAG", help="Only models with this tag. May be repeated."),
]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that Veduta did not write, or that was edited.")
]
Queue = Annotated[bool, Option("--queue", help="Have a query worker answer.")]
NoWait = Annotated[
    bool, Option("--no-wait", help="Queue the query, and print a ticket for `veduta fetch`.")
]
Crop = Annotated[
    str | None,
    Option("--crop", metavar="L,T,R,B", help="The object's box, in fractions of the picture."),
]
Batch = Annotated[
    Path | None,
    Option("--batch", metavar="FILE", help="Queries as JSON lines; prints one result per line."),
]
SiteCollection = Annotated[str, Option("--photos", metavar="NAME", help="The site's collection.")]

Sources = Annotated[
    list[str] | None,
    Argument(
        metavar="[SOURCE]...",
        help="Folders, files, archives or s3:// prefixes. With none, all that the collection has.",
    ),
]
Jobs = Annotated[
    int | None,
    Option("-j", "--jobs", min=1, help="Processes to use. [default: by processors and memory]"),
]
_MethodName = Literal["appearance", "silhouette"]
"""As `veduta_schemas.meshes.Method`, whose import would load pydantic for `--help`."""
SearchMethod = Annotated[
    _MethodName | None,
    Option("--method", help="`silhouette` uses outlines alone. [default: the collection's]"),
]
Method = Annotated[
    _MethodName | None,
    Option("--method", help="How meshes are described. [default: the collection's, or appearance]"),
]
Materials = Annotated[
    bool | None,
    Option("--materials/--no-materials", help="Use colours and textures. On by default."),
]
Shared = Annotated[
    bool | None,
    Option("--shared/--no-shared", help="Workers see these folders at the same paths. Remembered."),
]
KeepMissing = Annotated[
    bool | None,
    Option(
        "--keep-missing/--no-keep-missing",
        help="These sources are inboxes: files taken away stay in the collection. Remembered.",
    ),
]
Exclude = Annotated[
    list[str],
    Option(
        "--exclude",
        metavar="PATTERN",
        show_default=False,
        help="Leave out these files, as .gitignore would. Remembered; '' forgets all patterns.",
    ),
]
AllowRemovals = Annotated[
    bool, Option("--allow-removals", help="Remove files that are gone, however many.")
]
Reindex = Annotated[
    bool, Option("--reindex", help="Read every file again, and allow a new recipe.")
]
RetryFailed = Annotated[
    bool, Option("--retry-failed", help="Try failed and quarantined files again.")
]
Verify = Annotated[
    bool,
    Option("--verify", help="Read every file and stored result again, and repair what differs."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]


_RUN_OPTIONS: dict[str, tuple[object, object]] = {
    "jobs": (Jobs, None),
    "shared": (Shared, None),
    "keep_missing": (KeepMissing, None),
    "exclude": (Exclude, ()),
    "allow_removals": (AllowRemovals, False),
    "reindex": (Reindex, False),
    "retry_failed": (RetryFailed, False),
    "verify": (Verify, False),
    "dry_run": (DryRun, False),
}


def with_run_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the options of a run. It receives them together, as `run: RunOptions`."""

    @functools.wraps(command)
    def gathering(**arguments: object) -> None:
        run = {name: arguments.pop(name) for name in _RUN_OPTIONS}
        command(run=run, **arguments)

    # Typer reads both the signature and the annotations.
    parameters = [p for p in inspect.signature(command).parameters.values() if p.name != "run"]
    parameters += [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)
        for name, (kind, default) in _RUN_OPTIONS.items()
    ]
    vars(gathering)["__signature__"] = inspect.Signature(parameters)
    gathering.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return gathering


def numbers(option: str, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(number) for number in text.split(",")]
    except ValueError:
        raise UsageError(f"{option} {text}: give numbers from 0 to 1, with commas") from None


def connect(store: str | None = None, broker: str | None = None) -> "Veduta":
    from veduta.client import Veduta

    return Veduta(store, broker)


def pick(
    name: str | None, store: str | None, broker: str | None = None, default: str = "meshes"
) -> "Collection":
    """Return the named collection; without a name, the store's only one, or else `default`."""
    from veduta_workers.storage.keys import collection_names

    veduta = connect(store, broker)
    names = [name] if name else collection_names(veduta.store)
    return veduta.collection(names[0] if len(names) == 1 else default)
