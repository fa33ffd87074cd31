"""Scores of camera poses against reference cameras."""

import itertools
import json
from pathlib import Path

import numpy as np

Pose = tuple[np.ndarray, np.ndarray]
"""A rotation and a centre: x_camera = rotation · (x_world - centre)."""


def read_truth(folder: Path) -> dict[str, Pose]:
    """Return the reference cameras of a set by file name, or none if it has no truth.json."""
    path = folder / "truth.json"
    cameras = json.loads(path.read_text())["cameras"] if path.exists() else {}
    return {name: (np.array(c["R"]), np.array(c["center"])) for name, c in cameras.items()}


def rotation_error_deg(a: np.ndarray, b: np.ndarray) -> float:
    """Return the angle between two rotations."""
    return float(np.degrees(2 * np.arcsin(min(np.linalg.norm(a - b) / 8**0.5, 1))))


def pair_error_deg(found: tuple[Pose, Pose], true: tuple[Pose, Pose]) -> float:
    """Return the larger of the errors in relative rotation and in direction of translation."""
    (turn, step), (true_turn, true_step) = (
        (second[0] @ first[0].T, second[0] @ (first[1] - second[1]))
        for first, second in (found, true)
    )
    bend = np.arctan2(np.linalg.norm(np.cross(step, true_step)), step @ true_step)
    return max(rotation_error_deg(turn, true_turn), float(np.degrees(bend)) if step.any() else 180)


def auc(sites: list[dict[str, Pose]], truth: dict[str, Pose], limit_deg: float = 5) -> float:
    """Return AUC in percent over all pairs of photos. A pair not in one site is wrong."""
    errors = [
        pair_error_deg((site[a], site[b]), (truth[a], truth[b]))
        for site in sites
        for a, b in itertools.combinations(sorted(site.keys() & truth.keys()), 2)
    ]
    pairs = len(truth) * (len(truth) - 1) / 2
    return float(100 * np.maximum(1 - np.array(errors) / limit_deg, 0).sum() / pairs)


def badly_placed(
    sites: list[dict[str, Pose]], truth: dict[str, Pose], limit_deg: float = 10
) -> list[str]:
    """Return the photos whose median pair error, against the rest of their site, is too large."""
    wrong = []
    for site in sites:
        names = sorted(site.keys() & truth.keys())
        for a in names:
            others = (b for b in names if b != a)
            errors = [pair_error_deg((site[a], site[b]), (truth[a], truth[b])) for b in others]
            if errors and np.median(errors) > limit_deg:
                wrong.append(a)
    return wrong
