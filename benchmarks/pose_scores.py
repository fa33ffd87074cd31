"""Scores of camera poses against reference cameras."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

import numpy as np

K = TypeVar("K")
Pose = tuple[np.ndarray, np.ndarray]
"""A rotation and a centre: x_camera = rotation · (x_world - centre)."""


def read_truth(folder: Path) -> dict[str, Pose]:
    """Return the reference cameras of a set by file name, or none if it has no truth.json."""
    path = folder / "truth.json"
    truth = json.loads(path.read_text()) if path.exists() else {}
    cameras = truth.get("cameras", truth)
    return {name: (np.array(c["R"]), np.array(c["center"])) for name, c in cameras.items()}


def rotation_error_deg(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the angle between two rotations, or between those of two stacks."""
    return np.degrees(2 * np.arcsin(np.minimum(np.linalg.norm(a - b, axis=(-2, -1)) / 8**0.5, 1)))


def pair_error_deg(found: tuple[Pose, Pose], true: tuple[Pose, Pose]) -> np.ndarray:
    """Return the larger of the errors in relative rotation and in direction of translation.

    The second pose of each pair may be a stack of several.
    """
    (turn, step), (true_turn, true_step) = (
        (second[0] @ first[0].T, (second[0] @ (first[1] - second[1])[..., None])[..., 0])
        for first, second in (found, true)
    )
    across, along = np.linalg.norm(np.cross(step, true_step), axis=-1), np.vecdot(step, true_step)
    bend = np.where(step.any(axis=-1), np.degrees(np.arctan2(across, along)), 180)
    return np.maximum(rotation_error_deg(turn, true_turn), bend)


def auc(sites: list[dict[str, Pose]], truth: dict[str, Pose], limit_deg: float = 5) -> float:
    """Return AUC in percent over all pairs of photos. A pair not in one site is wrong."""
    score = 0.0
    for site in sites:
        names = sorted(site.keys() & truth.keys())
        found, true = (
            [np.array([poses[name][part] for name in names]) for part in (0, 1)]
            for poses in (site, truth)
        )
        for a in range(len(names) - 1):
            errors = pair_error_deg(
                *(((r[a], c[a]), (r[a + 1 :], c[a + 1 :])) for r, c in (found, true))
            )
            score += np.maximum(1 - errors / limit_deg, 0).sum()
    return float(100 * score / (len(truth) * (len(truth) - 1) / 2))


def camera_errors_deg(site: Mapping[K, Pose], truth: Mapping[K, Pose]) -> dict[K, float]:
    """Return each camera's median pair error against the rest of its site."""
    known = [name for name in site if name in truth]
    errors = {
        a: [pair_error_deg((site[a], site[b]), (truth[a], truth[b])) for b in known if b != a]
        for a in known
    }
    return {name: float(np.median(found)) for name, found in errors.items() if found}


def badly_placed(
    sites: list[dict[str, Pose]], truth: dict[str, Pose], limit_deg: float = 10
) -> list[str]:
    """Return the photos whose error is too large."""
    errors = (camera_errors_deg(site, truth).items() for site in sites)
    return [name for site in errors for name, error in site if error > limit_deg]
