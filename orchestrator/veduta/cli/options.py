"""Options that several commands take."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Literal, TypeVar

from typer import Argument, Option

if TYPE_CHECKING:
    from pydantic import BaseModel

    from veduta.client import Veduta
    from veduta.collection import Collection

R = TypeVar("R", bound="BaseModel")

Store = Annotated[
    str | None,
    Option("--store", metavar="PLACE", help="A folder or s3://bucket/prefix. [env: VEDUTA_STORE]"),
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
Json = Annotated[bool, Option("--json", help="Print JSON.")]
Force = Annotated[
    bool, Option("--force", help="Replace a file that Veduta did not write, or that was edited.")
]
Queue = Annotated[bool, Option("--queue", help="Have a query worker answer.")]
NoWait = Annotated[
    bool, Option("--no-wait", help="Queue the query, and print a ticket for `veduta fetch`.")
]

Sources = Annotated[
    list[str] | None,
    Argument(
        metavar="[SOURCE]...",
        help="Folders, files or s3:// prefixes. With none, all that the collection has.",
    ),
]
Jobs = Annotated[
    int | None,
    Option("-j", "--jobs", min=1, help="Processes to use. [default: by processors and memory]"),
]
Method = Annotated[
    Literal["appearance", "silhouette"] | None,
    Option("--method", help="How meshes are described. [default: the collection's, or appearance]"),
]
Materials = Annotated[
    bool | None,
    Option("--materials/--no-materials", help="Draw textures and colours. Needs the extra `gl`."),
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
AllowRemovals = Annotated[
    bool, Option("--allow-removals", help="Remove files that are gone, however many.")
]
Reindex = Annotated[bool, Option("--reindex", help="Compute everything again with a new recipe.")]
RetryFailed = Annotated[
    bool, Option("--retry-failed", help="Try failed and quarantined files again.")
]
Verify = Annotated[
    bool, Option("--verify", help="Read every stored result, and repair those that are damaged.")
]
DryRun = Annotated[bool, Option("--dry-run", help="Say what would be done, and change nothing.")]


def checked(kind: type[R], given: Mapping[str, object]) -> R:
    """Make a record of options' values, or say which is wrong."""
    from pydantic import ValidationError

    from veduta_schemas.errors import UsageError
    from veduta_schemas.record import first_fault

    try:
        return kind.model_validate(given)
    except ValidationError as error:
        raise UsageError(first_fault(error)) from None


def connect(store: str | None = None, broker: str | None = None) -> "Veduta":
    from veduta.client import Veduta

    return Veduta(store, broker)


def pick(name: str | None, store: str | None, broker: str | None = None) -> "Collection":
    """Return the named collection; without a name, the store's only one, or else `meshes`."""
    from veduta_workers.storage.manifests import COLLECTIONS

    veduta = connect(store, broker)
    names = [name] if name else list(veduta.store.folders(COLLECTIONS))
    return veduta.collection(names[0] if len(names) == 1 else "meshes")
