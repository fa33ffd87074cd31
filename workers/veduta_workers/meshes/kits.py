"""Which kit a file belongs to: the archive, project or folder that holds one design."""

from veduta_schemas.archive_paths import archives_of
from veduta_workers.text.words import PART_SEPARATOR, SourceRoots, split_words

_GENERIC_WORDS = frozenset(
    [
        "3",
        "d",
        "mf",
        "cad",
        "fdm",
        "file",
        "files",
        "mesh",
        "meshes",
        "model",
        "models",
        "obj",
        "part",
        "parts",
        "pre",
        "presupported",
        "print",
        "printable",
        "resin",
        "source",
        "step",
        "stl",
        "stls",
        "supported",
        "supports",
        "unsupported",
    ]
)
"""A folder named with these words alone, such as `STL files`, is a section of a kit."""


def kit_of(path: str, roots: SourceRoots) -> str:
    """Return a path's innermost archive, or else its nearest folder with a name of its own.

    A file with no such folder inside its source is a kit by itself, with any parts that it holds.
    """
    if part := PART_SEPARATOR.search(path):
        path = path[: part.end() - 1]
    if archives := archives_of(path):
        return archives[-1]
    folder, source = path.rpartition("/")[0], roots.source_of(path)
    while len(folder) > len(source):
        parent, _, name = folder.rpartition("/")
        words = split_words(name)
        if "".join(words).isdecimal() or not _GENERIC_WORDS.issuperset(words):
            return folder
        folder = parent
    return path
