"""`identify` on LINEMOD-Occluded: all objects of a frame, and one object whose box is given."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import table
from benchmarks.identify_data import Library, read_rows
from benchmarks.table import Row
from veduta_schemas.identify import Candidate
from veduta_schemas.limits import Limits
from veduta_workers.meshes.identify.identifier import analyse, candidates_in
from veduta_workers.meshes.search.query import QueryImage
from veduta_workers.meshes.segmentation.proposals import box_overlap


def measure(data: Path, work: Path, every: int = 1) -> list[Row]:
    """Objects that are mostly hidden are not listed. Finding one counts against the precision."""
    library = Library(data, work)
    folder = library.data / "parts/linemod-occluded"
    rows = read_rows(folder / "pairs.csv")

    def identify(photo: str, box: tuple | None = None) -> list[Candidate]:
        def answer() -> list[Candidate]:
            image = QueryImage((folder / photo).read_bytes(), crop=box)
            return candidates_in(analyse(library.index, [image], Limits()), library.parts, 5)

        return library.cached(f"linemod-{Path(photo).stem}-{box}", answer)

    listed = matched = claimed = first = 0
    for photo in sorted({row["photo"] for row in rows})[::every]:
        with Image.open(folder / photo) as image:
            size = np.tile(image.size, 2)
        truth = {
            str(folder / row["mesh"]): tuple(
                (np.array(row["box"].split(), int) / size).clip(0, 1).round(4).tolist()
            )
            for row in rows
            if row["photo"] == photo
        }
        found = [one for one in identify(photo) if one.found]
        listed, claimed = listed + len(truth), claimed + len(found)
        matched += sum(
            one.path in truth and box_overlap(one.box, truth[one.path]) >= 0.5 for one in found
        )
        first += sum(
            one.path == path for path, box in truth.items() for one in identify(photo, box)[:1]
        )
    return [
        Row("No box given", f"{matched} of {listed} objects found, in {claimed} finds"),
        Row("The box given", f"first for {first} of {listed}"),
    ]


if __name__ == "__main__":
    table.main(measure, __doc__)
