"""Drones, unusual lenses, 360° photos and symmetric scenes, each through the command."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.photo_runs import Ingested, emptied, ingest
from benchmarks.pose_scores import read_truth
from benchmarks.table import Row, main
from veduta_schemas.photos import Site

DRONES = ("drone-one-strip", "drone-fixed-heading")
LENSES = ("digital-zoom", "gopro-wide", "all-cropped", "flat-wall-no-exif", "twin-fronts")


def measure(data: Path, work: Path) -> list[Row]:
    work /= "photo-hard-cases"
    return [
        *_drones(data / "reported", work),
        *_lenses(data / "reported", work),
        *_scenes(data, work),
    ]


def _drones(reported: Path, work: Path) -> Iterator[Row]:
    photos = sorted((reported / "drone-partial").glob("*.jpg"))
    for count in (8, 16):
        site = _ingest(_copies(photos[:count], work), work).sites[0]
        pitch = np.degrees(np.arcsin(np.median([photo.rotation[2][2] for photo in site.photos])))
        yield Row(f"drone-partial, {count} photos", f"median pitch {pitch:.0f}°; {_tags(site)}")
    for name in DRONES:
        truth, photos = read_truth(reported / name), sorted((reported / name).glob("*.jpg"))
        for title, folder in (
            ("", reported / name),
            (" without XMP", _copies(photos, work, xmp=False)),
        ):
            run = _ingest(folder, work)
            found = run.poses[0]
            cosines = [found[photo][0][:, 2] @ truth[photo][0][:, 2] for photo in found]
            gaps = np.array([found[photo][1] - truth[photo][1] for photo in found])
            spread_m = np.linalg.norm(gaps - gaps.mean(axis=0), axis=1).max()
            yield Row(
                name + title,
                f"up within {np.degrees(np.arccos(min(*cosines, 1))):.1f}°, positions within "
                f"{spread_m:.2f} m; {_tags(run.sites[0])}",
            )


def _lenses(reported: Path, work: Path) -> Iterator[Row]:
    for name in LENSES:
        run, truth = (
            _ingest(reported / name, work),
            json.loads((reported / name / "truth.json").read_text()),
        )
        errors, doubtful = run.errors_deg(read_truth(reported / name))
        if not run.sites:
            yield Row(name, "no site")
            continue
        photos = [photo for site in run.sites for photo in site.photos]
        focal = max(abs(p.focal_px / truth[Path(p.path).name]["focal_px"] - 1) for p in photos)
        yield Row(
            name,
            f"{len(errors)} of {len(truth)} posed, within {errors.max():.2f}° and {focal:.1%} in "
            f"focal length; {doubtful.sum()} doubtful",
        )


def _scenes(data: Path, work: Path) -> Iterator[Row]:
    flat = _ingest(data / "photos/flat-360/images", work)
    yield Row("flat-360", f"sites of {[len(site.photos) for site in flat.sites]}")
    cup = _ingest(data / "photos/symmetric-cup/images", work).sites[0]
    centers = np.array([photo.center[:2] for photo in cup.photos])
    around = (centers - centers.mean(axis=0)) @ [1, 1j]
    steps = np.angle(np.roll(around, -1) / around, deg=True)
    steps *= np.sign(steps.sum())
    yield Row(
        "symmetric-cup",
        f"{len(steps)} photos go {steps.sum():.0f}° round in file order, "
        f"in steps of {steps.min():.1f}° to {steps.max():.1f}°",
    )


def _ingest(folder: Path, work: Path) -> Ingested:
    return ingest(folder, emptied(work / "store"))


def _copies(photos: list[Path], work: Path, xmp: bool = True) -> Path:
    folder = emptied(work / "copies")
    for photo in photos:
        content = photo.read_bytes()
        if not xmp and (packet := Image.open(photo).info.get("xmp")):
            content = content.replace(packet, b" " * len(packet))
        (folder / photo.name).write_bytes(content)
    return folder


def _tags(site: Site) -> str:
    if not site.georeference:
        return "not on the map"
    worst = max(photo.geotag_error_m or 0 for photo in site.photos)
    wrong = sum(photo.wrong_geotag for photo in site.photos)
    return f"{len(site.photos)} within {worst:.1f} m of their tags, {wrong} called wrong"


if __name__ == "__main__":
    main(measure, __doc__)
