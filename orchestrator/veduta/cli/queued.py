"""Fetching the answer to a query that was sent with `--no-wait`."""

from typing import Annotated

from typer import Argument, Option, Typer

from veduta.cli import options as shared
from veduta.cli.output import say_json

commands = Typer()


@commands.command()
def fetch(
    ticket: Annotated[str, Argument(metavar="TICKET", help="What `--no-wait` printed.")],
    timeout: Annotated[
        float | None, Option(min=0, metavar="SECONDS", help="Wait no longer than this.")
    ] = None,
    broker: shared.Broker = None,
    as_json: shared.Json = False,
) -> None:
    """Wait for a queued query's answer, and print it."""
    from veduta.cli.identify import say_identification
    from veduta.cli.photo_search import say_photos
    from veduta.cli.search import say_hits
    from veduta.cli.site_trees import say_located
    from veduta_schemas.identify import Identification
    from veduta_schemas.meshes import SearchResult
    from veduta_schemas.photo_search import PhotoList

    answer = shared.connect(None, broker).queue.ticket(ticket).result(timeout)
    if as_json:
        say_json(answer)
    elif isinstance(answer, SearchResult):
        say_hits(answer)
    elif isinstance(answer, Identification):
        say_identification(answer)
    elif isinstance(answer, PhotoList):
        say_photos(answer)
    else:
        say_located(answer)
