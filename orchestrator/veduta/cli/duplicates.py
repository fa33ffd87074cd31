"""The command that lists models of the same shape."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import counted, note, say, say_json, say_table, size_in_bytes
from veduta.cli.runs import progress_display
from veduta_schemas.errors import UsageError

if TYPE_CHECKING:
    from veduta_schemas.duplicates import (
        Acceptance,
        Copy,
        DuplicateCheck,
        DuplicateGroup,
        Duplicates,
        Relative,
    )

commands = Typer()
_Keep = Literal["oldest", "newest", "smallest", "largest", "shortest", "archived"]
"""As `veduta_schemas.duplicates.Keep`, whose import would load pydantic for `--help`."""


@commands.command()
def duplicates(
    model: Annotated[
        str | None, Argument(metavar="[MODEL]", help="Only this model's group: its path or id.")
    ] = None,
    keep: Annotated[
        _Keep | None, Option(help="Which of interchangeable files comes first, and is not spare.")
    ] = None,
    prefer: Annotated[
        str | None, Option(metavar="FOLDER", help="Keep a file in this folder, if there is one.")
    ] = None,
    accept: Annotated[
        bool, Option("--accept", help="MODEL's group is fine: hide it until it gains a file.")
    ] = False,
    undo: Annotated[bool, Option("--undo", help="With --accept: list the group again.")] = False,
    include_accepted: Annotated[bool, Option("--all", help="List accepted groups too.")] = False,
    mesh: Annotated[
        str | None, Option(metavar="FILE", help="Check a file that is not in the collection.")
    ] = None,
    collection: shared.CollectionName = "meshes",
    store: shared.Store = None,
    as_json: shared.Json = False,
) -> None:
    """List models of the same shape, with scaled, mirrored and altered relatives."""
    if (accept and model is None) or (undo and not accept):
        raise UsageError("name a model of the group: --accept MODEL, or --accept --undo MODEL")
    listing = bool(keep or prefer or include_accepted)
    if (accept and listing) or (mesh is not None and (listing or model)):
        raise UsageError(
            "--accept and --mesh go neither together nor with the options of a listing"
        )
    meshes = shared.connect(store).meshes(collection)
    if mesh is not None:
        (say_json if as_json else _show_check)(meshes.check_duplicate(mesh))
    elif accept and model is not None:
        (say_json if as_json else _show_acceptance)(meshes.accept_duplicates(model, undo=undo))
    else:
        with progress_display() as progress:
            found = meshes.duplicates(
                model,
                keep=keep,
                prefer=prefer,
                include_accepted=include_accepted,
                progress=progress,
            )
        (say_json if as_json else _show_groups)(found)


def _show_groups(found: "Duplicates") -> None:
    if found.groups:
        rows = (row for number, group in enumerate(found.groups, 1) for row in _rows(number, group))
        say_table(("Group", "Relation", "Faces", "Path"), rows)
        spare = counted(sum(len(g.spare_paths()) for g in found.groups), "file is", "files are")
        size = size_in_bytes(found.spare_bytes)
        note(f"{spare} spare, {size} in all: those marked `same file` or `exact`.")
    else:
        note("No duplicates.")
    if found.accepted:
        note(f"Accepted groups, which --all lists: {found.accepted:,}.")


def _show_check(check: "DuplicateCheck") -> None:
    rows = [
        ("same file" if path in check.identical else label, faces, path)
        for label, faces, path in _labelled(check.same, check.relatives)
    ]
    if rows:
        say_table(("Relation", "Faces", "Path"), rows)
    if not check.same:
        note(f"The collection has no other file with the shape and size of {check.path}.")
        note("`veduta identify --mesh` also looks among the objects of plates and projects.")


def _show_acceptance(acceptance: "Acceptance") -> None:
    for path in acceptance.paths:
        say(path)
    hidden = "This group is hidden until it gains a file."
    note(hidden if acceptance.accepted else "This group is listed again.")


def _rows(number: int, group: "DuplicateGroup") -> Iterator[tuple[object, ...]]:
    first = group.same[0]
    yield number, "first" + " (accepted)" * group.accepted, f"{first.faces:,}", first.path
    for path in first.paths[1:]:
        yield "", "same file", f"{first.faces:,}", path
    for row in _labelled(group.same[1:], group.relatives):
        yield "", *row


def _labelled(
    copies: Sequence["Copy"], relatives: Sequence["Relative"]
) -> Iterator[tuple[str, str, str]]:
    labels = [*map(_copy_label, copies), *map(_relative_label, relatives)]
    for label, model in zip(labels, [*copies, *relatives], strict=True):
        for path in model.paths:
            yield label, f"{model.faces:,}", path


def _copy_label(copy: "Copy") -> str:
    if copy.archived and copy.same_surface:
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
