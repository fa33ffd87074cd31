"""Scoring `identify` on labelled photos: with the right models present, and with them left out."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from veduta.meshes.evaluation import labels
from veduta.meshes.queries import make_query
from veduta.sources.request import PathLike
from veduta_schemas.errors import InputError, UsageError
from veduta_schemas.evaluation import IdentifyEvaluation, IdentifyMeasures
from veduta_schemas.limits import Limits
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress
from veduta_workers.meshes.identify.identifier import analyse, candidates_in
from veduta_workers.meshes.index.mesh_index import MeshIndex

CONFIDENT = 0.9


class Outcome(NamedTuple):
    """The answers to one photo."""

    right: Sequence[bool]
    """For each candidate in order, whether it is a right model."""
    probability: float = 0
    """The first candidate's."""
    found: bool = False
    found_when_absent: bool = False


def summarise(group: str, outcomes: Sequence[Outcome]) -> IdentifyMeasures:
    first = np.array([any(one.right[:1]) for one in outcomes])
    found = np.array([one.found for one in outcomes])
    confident = np.array([one.probability >= CONFIDENT for one in outcomes])
    return IdentifyMeasures(
        group=group,
        queries=len(outcomes),
        first=first.mean(),
        in_five=np.mean([any(one.right[:5]) for one in outcomes]),
        rightly_found=(found & first).mean(),
        wrongly_found=(found & ~first).mean(),
        found_when_absent=np.mean([one.found_when_absent for one in outcomes]),
        confident=confident.sum(),
        confident_right=(confident & first).sum(),
    )


def evaluate_identify(
    index: MeshIndex, path: PathLike, limits: Limits, progress: Callable[[Progress], None] | None
) -> IdentifyEvaluation:
    index.require_embeddings()
    queries = labels.read_queries(index, path, ())
    usable = [one for one in queries if one.relevant and one.file]
    if not usable:
        raise UsageError(f"no picture of {shown(str(path))} has a right model in the collection")
    outcomes, failed, everything = defaultdict(list), [], np.arange(len(index))
    for done, labelled in enumerate(usable):
        if progress:
            progress(Progress(phase="Identifying", done=done, total=len(usable)))
        try:
            analyses = analyse(index, make_query([labelled.file or ""], limits).images, limits)
        except InputError as error:
            failed.append(str(error))
            analyses = {}
        present = candidates_in(analyses, everything, 5)
        absent = candidates_in(analyses, np.setdiff1d(everything, list(labelled.relevant)), 1)
        right = set(map(index.id_of, labelled.relevant))
        outcomes[labelled.group].append(
            Outcome(
                [one.id in right for one in present],
                max((one.probability for one in present), default=0),
                any(one.found for one in present),
                any(one.found for one in absent),
            )
        )
    return IdentifyEvaluation(
        snapshot=index.snapshot.manifest.id,
        groups=[summarise(*group) for group in outcomes.items()],
        failed=failed,
        skipped=[one.name for one in queries if not (one.relevant and one.file)],
    )
