"""Scores of camera poses against reference cameras."""

import itertools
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
