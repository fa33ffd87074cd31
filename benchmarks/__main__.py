"""Time Veduta beside its peers, and write the table in docs/benchmarks.md."""

import importlib
import os
import platform
import re
from pathlib import Path

from benchmarks.table import arguments, markdown

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
HEADLINES = {
    "silhouette_speed": ("Silhouette indexing",),
    "default_indexing": ("",),
    "search_speed": ("",),
    "poses": ("Mean AUC", "Photo ingestion", "The same"),
    "outlines": ("One plain photo",),
    "commands": ("",),
}
"""For each benchmark, how the names of the rows that go into the table begin."""


def hardware() -> str:
    processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    name = processor[1] if processor else platform.machine()
    return f"{len(os.sched_getaffinity(0))} cores of {name}, Python {platform.python_version()}"


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--release", metavar="PYTHON", help="a Python that has Veduta 0.1.0")
    given = parser.parse_args()
    given.work.mkdir(parents=True, exist_ok=True)
    table = []
    for name, headlines in HEADLINES.items():
        measure = importlib.import_module(f"benchmarks.{name}").measure
        rows = measure(given.data, given.work, *[given.release] * (name == "default_indexing"))
        print(markdown(rows), end="\n\n", flush=True)
        table += [row for row in rows if row.work.startswith(headlines)]
    written = f"<!-- table -->\n{markdown(table)}\n\nMeasured on {hardware()}.\n<!-- end -->"
    PAGE.write_text(re.sub("(?s)<!-- table -->.*<!-- end -->", lambda _: written, PAGE.read_text()))
    print(f"Wrote {PAGE}")


if __name__ == "__main__":
    main()
