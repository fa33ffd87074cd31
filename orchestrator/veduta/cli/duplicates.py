"""The command that lists models of one shape."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say_json, say_table
from veduta.cli.runs import progress_display

if TYPE_CHECKING:
    from veduta_schemas.duplicates import Copy, DuplicateGroup, Relative

commands = Typer()


@commands.command()
def duplicates(
    model: Annotated[
        str | None, Argument(metavar="[MODEL]", help="Only this model's: its path or its id.")
    ] = None,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """List models of the same shape, with scaled, mirrored and altered relatives apart."""
    with progress_display() as progress:
        found = shared.connect(store).meshes(collection).duplicates(model, progress=progress)
    if as_json:
        say_json(found)
        return
    if not found.groups:
        note("No duplicates.")
        return
    rows = (row for number, group in enumerate(found.groups, 1) for row in _rows(number, group))
    say_table(("Group", "Relation", "Faces", "Path"), rows)
    spare = sum(sum(len(copy.paths) for copy in group.same) - 1 for group in found.groups)
    relatives = sum(len(group.relatives) for group in found.groups)
    note(
        f"{counted(spare, 'duplicate')} and {counted(relatives, 'relative')}. A relative is not a "
        "duplicate. Only shapes are compared, not colours or textures."
    )


def _rows(number: int, group: "DuplicateGroup") -> Iterator[tuple[object, ...]]:
    first = group.same[0]
    yield number, "first", f"{first.faces:,}", first.path
    for path in first.paths[1:]:
        yield "", "same file", f"{first.faces:,}", path
    labelled = [(_of_copy(copy), copy) for copy in group.same[1:]]
    for label, model in [*labelled, *((_of_relative(one), one) for one in group.relatives)]:
        for path in model.paths:
            yield "", label, f"{model.faces:,}", path


def _of_copy(copy: "Copy") -> str:
    return "same shape" if copy.exact else f"same shape within {copy.deviation:.2%}"


def _of_relative(relative: "Relative") -> str:
    ways = {
        f"scaled x{relative.scale:g}": relative.scale != 1,
        "mirrored": relative.mirrored,
        f"altered by {relative.deviation:.2%}": relative.altered,
    }
    return "relative: " + ", ".join(way for way, holds in ways.items() if holds)
