"""What a benchmark reports, and how it is shown."""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from pathlib import Path


@dataclass(frozen=True)
class Row:
    work: str
    ours: str
    peer: str = ""
    """The peer's name and figure."""
    ratio: str = ""


def markdown(rows: Iterable[Row]) -> str:
    lines = [("Work", "Veduta", "Peer", "Ratio"), ("---",) * 4, *map(astuple, rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the evaluation data, with archives unpacked")
    parser.add_argument(
        "--work", type=Path, default=Path("bench-output"), help="for stores and caches; it is kept"
    )
    return parser


def main(measure: Callable[[Path, Path], list[Row]], description: str | None) -> None:
    """Run one benchmark from the command line."""
    given = arguments(description).parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    print(markdown(measure(given.data, given.work)))
