"""Groups of duplicates that a user has accepted. A group returns when it gains a file."""

from collections import defaultdict
from typing import Any

from veduta_schemas.annotations import Annotations
from veduta_schemas.duplicates import DuplicateGroup


class AcceptedGroups:
    def __init__(self, annotations: Annotations) -> None:
        self._by_id = defaultdict(list)
        for stored in annotations.accepted_duplicates:
            counts = {now: n for id, n in stored.items() for now in annotations.lineage(id)}
            for id in counts:
                self._by_id[id].append(counts)

    def __contains__(self, group: DuplicateGroup) -> bool:
        files = file_counts(group)
        return any(
            all(count <= accepted.get(id, 0) for id, count in files.items())
            for accepted in self._by_id.get(group.same[0].id, ())
        )


def file_counts(group: DuplicateGroup) -> dict[str, int]:
    return {model.id: len(model.paths) for model in (*group.same, *group.relatives)}


def accepting_edit(group: DuplicateGroup, now: Annotations) -> dict[str, Any]:
    added = [] if group in AcceptedGroups(now) else [file_counts(group)]
    return {"accepted_duplicates": now.accepted_duplicates + added}


def withdrawing_edit(id: str, now: Annotations) -> dict[str, Any]:
    """Withdraw every acceptance that covers this model."""
    kept = [
        group for group in now.accepted_duplicates if not any(id in now.lineage(i) for i in group)
    ]
    return {"accepted_duplicates": kept}
