"""The query classes that settings are chosen on, and those that figures are reported on.

In alphabetical order, the first, third, fifth and so on are for tuning. Never choose a setting by
looking at the others.
"""

import csv
from pathlib import Path

HALVES = ("tuning", "reported")


def queries_of(data: Path, half: str, work: Path) -> Path:
    """Write one half's rows of `queries/labels.csv` to a file for `veduta eval`."""
    folder, target = (data / "queries").resolve(), work / f"queries-{half}.csv"
    with (folder / "labels.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    classes = sorted({row["class"] for row in rows})[HALVES.index(half) :: 2]
    with target.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0].keys())
        writer.writeheader()
        writer.writerows(r | {"file": folder / r["file"]} for r in rows if r["class"] in classes)
    return target
