"""Where an export may be written."""

from collections.abc import Iterable

from veduta.outputs import Output
from veduta.sources.listing import normal_location
from veduta.sources.selection import enclosing, is_excluded
from veduta_schemas.errors import UsageError
from veduta_schemas.record import shown
from veduta_schemas.sources import Source


def check_outside_sources(output: Output, sources: Iterable[Source]) -> None:
    """Refuse to write `images/` where the next run would ingest its pictures as new photos."""
    picture = next((name for name in output.files if name.startswith("images/")), None)
    if picture is None:
        return
    path = normal_location(output.target / picture)
    by_location = {source.location: source for source in sources}
    source = next(enclosing(path, by_location), None)
    if source and not is_excluded(path, by_location):
        raise UsageError(
            f"{shown(str(output.target))} lies in the source {shown(source.location)}, so the "
            "next run would ingest the exported pictures; export to a folder outside it"
        )
