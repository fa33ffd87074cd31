"""A source's exclude patterns, which follow `.gitignore` but ignore letter case."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

from veduta_schemas.archive_paths import as_folder, is_archive, relative_to
from veduta_schemas.errors import UsageError
from veduta_schemas.locations import with_slashes
from veduta_schemas.record import shown
from veduta_schemas.sources import Source

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


def added_patterns(
    location: str, remembered: Sequence[str], given: str | Sequence[str]
) -> tuple[str, ...]:
    """Add patterns to a source's own. A whole path in the source stands for just that path."""
    patterns = list(remembered)
    for pattern in map(with_slashes, [given] if isinstance(given, str) else given):
        if not pattern:
            patterns = []
            continue
        if rest := relative_to(location, pattern) or relative_to(".", pattern):
            pattern = f"/{rest}"
        # In a `.gitignore` file this would start a comment.
        pattern = f"\\{pattern}" if pattern.startswith("#") else pattern
        try:
            _compiled((pattern,))
        except ValueError:
            raise UsageError(
                f"{shown(pattern)} is not a pattern in the style of .gitignore"
            ) from None
        patterns = [*(other for other in patterns if other != pattern), pattern]
    return tuple(patterns)


def excludes(source: Source, path: str) -> bool:
    """Match a path in the source, which ends in `/` if it is a folder's. Archives are both."""
    if not (source.exclude and (rest := relative_to(source.location, path))):
        return False
    return _compiled(source.exclude).match_file(as_folder(rest).lower() + "/" * is_archive(rest))


def excludes_folder(source: Source, location: str) -> bool:
    return excludes(source, f"{location}/")


@functools.lru_cache(maxsize=256)
def _compiled(patterns: tuple[str, ...]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(as_folder(pattern).lower() for pattern in patterns)
