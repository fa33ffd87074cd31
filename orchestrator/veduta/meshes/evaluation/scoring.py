"""Running labelled queries against the whole collection, and scoring the rankings."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from veduta.figures import check_plot
from veduta.meshes.evaluation import labels, plots
from veduta.meshes.evaluation.labels import LabelledQuery, Member
from veduta.meshes.evaluation.measures import RECALLS, measure, precisions, summarise
from veduta.meshes.queries import make_query
from veduta.sources.request import PathLike
from veduta_schemas.errors import InputError, UsageError
from veduta_schemas.evaluation import Curve, Evaluation
from veduta_schemas.limits import Limits
from veduta_schemas.meshes import Method
from veduta_schemas.record import shown
from veduta_schemas.runs import Progress
from veduta_workers.io.suffixes import MESH_SUFFIXES
from veduta_workers.meshes.index.mesh_index import MeshIndex
from veduta_workers.meshes.search.query_features import (
    QueryFeatures,
    extract_features,
    model_features,
)
from veduta_workers.meshes.search.ranking import rank
from veduta_workers.meshes.search.searcher import choose_method

MAX_PICTURES = 5
_DRAWS = 5


@dataclass
class Evaluator:
    """Scores one file of labels."""

    index: MeshIndex
    method: Method | None
    limits: Limits
    plot: PathLike | None
    progress: Callable[[Progress], None] | None
    force: bool = False
    _scores: dict[str, list[dict[str, float]]] = field(default_factory=lambda: defaultdict(list))
    _precisions: dict[tuple[str, int], list[NDArray]] = field(
        default_factory=lambda: defaultdict(list)
    )
    _failed: list[str] = field(default_factory=list)
    _skipped: list[str] = field(default_factory=list)

    def evaluate(self, path: PathLike, classes: Sequence[PathLike]) -> Evaluation:
        if self.method != "silhouette":
            self.index.require_embeddings()
        if self.plot:
            check_plot(self.plot, force=self.force)
        if labels.holds_queries(path):
            members = labels.read_classes(self.index, classes)
            self._score_queries(labels.read_queries(self.index, path, members))
        elif classes:
            raise UsageError(f"{shown(str(path))} holds classes itself, so --classes has no use")
        else:
            self._score_models(labels.read_classes(self.index, [path]))
        if not self._scores:
            raise UsageError(
                f"no query of {shown(str(path))} has a relevant model in the collection; "
                "if `relevant` names classes, say which models they hold with --classes"
            )
        result = Evaluation(
            snapshot=self.index.snapshot.manifest.id,
            method=choose_method(self.index, self.method),
            groups=[summarise(group, scores) for group, scores in self._scores.items()],
            curves=[
                Curve(name=name, pictures=count, recall=RECALLS.tolist(), precision=mean.tolist())
                for (name, count), each in sorted(self._precisions.items())
                for mean in [np.mean(each, axis=0).round(4)]
            ],
            failed=self._failed,
            skipped=self._skipped,
        )
        if self.plot:
            plots.plot_curves(result.curves, self.plot, force=self.force)
        return result

    def _score_models(self, members: Sequence[Member]) -> None:
        """Each model is a query against the others of its split."""
        splits: dict[str, NDArray[np.int64]] = defaultdict(lambda: np.full(len(self.index), -1))
        numbers: dict[str, int] = {}
        for member in members:
            splits[member.split][member.model] = numbers.setdefault(member.label, len(numbers))
        for done in self._with_progress(len(members)):
            member = members[done]
            allowed = splits[member.split] >= 0
            allowed[member.model] = False
            relevant = np.flatnonzero(allowed & (splits[member.split] == numbers[member.label]))
            if not len(relevant):
                self._skipped.append(self.index.describe(member.model).path)
                continue
            found = self._relevance([model_features(self.index, member.model)], relevant, allowed)
            self._scores[member.split].append(measure(found))
            self._add_to_curve(member.split, 0, found)

    def _score_queries(self, queries: Sequence[LabelledQuery]) -> None:
        pictures: dict[tuple[str, frozenset[int]], list[QueryFeatures]] = defaultdict(list)
        for done in self._with_progress(len(queries)):
            labelled = queries[done]
            if not labelled.relevant:
                self._skipped.append(labelled.name)
                continue
            try:
                parts = self._features(labelled)
                found = self._relevance(parts, list(labelled.relevant))
            except InputError as error:
                self._failed.append(str(error))
                parts, found = [], np.zeros(0, bool)
            self._scores[labelled.group].append(measure(found))
            if self.plot and len(parts) == 1 and parts[0].modality == "image":
                pictures[labelled.label, labelled.relevant] += parts
                self._add_to_curve(labelled.label, 1, found)
        classes = list(pictures.items())
        for done in self._with_progress(len(classes), "Joining pictures"):
            (label, relevant), parts = classes[done]
            self._score_combinations(label, parts, list(relevant))

    def _score_combinations(
        self, label: str, parts: Sequence[QueryFeatures], relevant: list[int]
    ) -> None:
        """As in the paper, five queries of each size are drawn from a class's pictures."""
        rng = np.random.default_rng(0)
        for count in range(2, min(len(parts), MAX_PICTURES) + 1):
            for _ in range(_DRAWS):
                drawn = [parts[place] for place in rng.choice(len(parts), count, replace=False)]
                self._add_to_curve(label, count, self._relevance(drawn, relevant))

    def _features(self, labelled: LabelledQuery) -> list[QueryFeatures]:
        is_mesh = labelled.file and Path(labelled.file).suffix.lower() in MESH_SUFFIXES
        images = [labelled.file] if labelled.file and not is_mesh else []
        mesh = labelled.file if is_mesh else None
        query = make_query(images, self.limits, text=labelled.text, mesh=mesh)
        method = choose_method(self.index, self.method)
        return extract_features(self.index, query, method, self.limits)

    def _relevance(
        self,
        parts: Sequence[QueryFeatures],
        relevant: list[int] | NDArray[np.int64],
        allowed: NDArray[np.bool_] | None = None,
    ) -> NDArray[np.bool_]:
        method = choose_method(self.index, self.method)
        ranked = rank(self.index, parts, method, allowed, len(self.index)).models
        # An object within a file counts as that file, unless it is itself labelled.
        files = ranked - self.index.columns.take("object", ranked) * ~np.isin(ranked, relevant)
        return np.isin(files[np.sort(np.unique(files, return_index=True)[1])], relevant)

    def _add_to_curve(self, name: str, pictures: int, found: NDArray[np.bool_]) -> None:
        if self.plot:
            self._precisions[name, pictures].append(precisions(found))

    def _with_progress(self, total: int, phase: str = "Searching") -> Iterator[int]:
        for done in range(total):
            if self.progress:
                self.progress(Progress(phase=phase, done=done, total=total))
            yield done
