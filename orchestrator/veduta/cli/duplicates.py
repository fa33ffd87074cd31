"""The command that lists models of the same shape."""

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
        str | None, Argument(metavar="[MODEL]", help="Only this model's group: its path or id.")
    ] = None,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """List models of the same shape, with scaled, mirrored and altered relatives."""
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
    spare = sum(len(group.spare_paths()) for group in found.groups)
    note(f"{counted(spare, 'file is', 'files are')} spare: those marked `same file` or `exact`.")


def _rows(number: int, group: "DuplicateGroup") -> Iterator[tuple[object, ...]]:
    first = group.same[0]
    yield number, "first", f"{first.faces:,}", first.path
    for path in first.paths[1:]:
        yield "", "same file", f"{first.faces:,}", path
    labelled = [(_copy_label(copy), copy) for copy in group.same[1:]]
    for label, model in [*labelled, *((_relative_label(one), one) for one in group.relatives)]:
        for path in model.paths:
            yield "", label, f"{model.faces:,}", path


def _copy_label(copy: "Copy") -> str:
    if copy.archived:
        return "same shape, in an archive"
    if copy.exact:
        return "same shape, exact"
    if copy.same_surface:
        return "same shape, other data"
    return f"same shape within {copy.deviation:.2%}"


def _relative_label(relative: "Relative") -> str:
    ways = {
        f"scaled x{relative.scale:g}": relative.scale != 1,
        "mirrored": relative.mirrored,
        f"altered by {relative.deviation:.2%}": relative.altered,
    }
    return "relative: " + ", ".join(way for way, holds in ways.items() if holds)
