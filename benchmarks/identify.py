"""`identify` on real photos of printed parts, beside the CNOS recipe."""

import time
from pathlib import Path

import numpy as np

from benchmarks import table
from benchmarks.cnos_peer import Cnos
from benchmarks.identify_data import SETS, Case, Library
from benchmarks.table import Row
from veduta.meshes.evaluation.identification import Outcome, summarise
from veduta_workers.meshes.identify.verdict import FOUND_LOG_ODDS, probability
from veduta_workers.meshes.identify.verification import log_odds


def outcome(library: Library, case: Case, test: str) -> Outcome:
    """The first candidate is found exactly when its log-odds pass the threshold."""
    measured = library.measured(case)
    present, absent = (
        sorted(((log_odds(cues), model) for model, cues in measured[name]), reverse=True)
        or [(-np.inf, -1)]
        for name in (test, "absent")
    )
    right = [model in case.right for model in dict.fromkeys(model for _, model in present)]
    best = present[0][0]
    return Outcome(right, probability(best), best >= FOUND_LOG_ODDS, absent[0][0] >= FOUND_LOG_ODDS)


def groups(library: Library) -> dict[str, list[Case]]:
    cases = {name: list(library.photos(name)) for name in SETS}
    every = [case for own in cases.values() for case in own]
    return cases | {"all": every, "all, the object alone": [c for c in every if c.scene == "alone"]}


def ours(library: Library, name: str, cases: list[Case]) -> str:
    own, among_psb = (
        summarise(name, [outcome(library, c, test) for c in cases]) for test in ("present", "psb")
    )
    return (
        f"first {own.first:.2f} ({among_psb.first:.2f} with the PSB), in five {own.in_five:.2f}, "
        f"found {own.rightly_found:.2f}, wrongly {own.wrongly_found:.2f}, "
        f"when absent {own.found_when_absent:.2f}, {own.confident_right} of {own.confident} at 0.9"
    )


def speed(library: Library, cases: list[Case]) -> Row:
    """Warm, among the parts and the PSB, on every tenth photo."""
    library.meshes.identify(cases[0].picture())
    spent = []
    for case in cases[5::10]:
        before = np.array([time.perf_counter(), time.process_time()])
        library.meshes.identify(case.picture())
        spent.append([time.perf_counter(), time.process_time()] - before)
    wall, cpu = np.median(spent, axis=0)
    return Row("One photo, warm, the median", f"{wall:.1f} s, {cpu:.1f} s of CPU")


def measure(data: Path, work: Path) -> list[Row]:
    library, rows = Library(data, work), []
    cnos = Cnos(library)
    for name, cases in groups(library).items():
        peer = summarise(
            name, [Outcome([model in c.right for model in cnos.rank(c)]) for c in cases]
        )
        first = summarise(name, [outcome(library, case, "present") for case in cases]).first
        rows.append(
            Row(
                f"{name}, {len(cases)} photos",
                ours(library, name, cases),
                f"CNOS: first {peer.first:.2f}, in five {peer.in_five:.2f}",
                f"{(1 - first) / (1 - peer.first):.2f} of its error",
            )
        )
    return [*rows, speed(library, groups(library)["all"])]


if __name__ == "__main__":
    table.main(measure, __doc__)
