"""Mixed and watermarked folders, adding photos, instalments, and `locate`."""

import random
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from benchmarks.photo_runs import SURVEYED, copy_into, emptied, ingest, photos_of
from benchmarks.photo_watermarks import watermarked
from benchmarks.pose_scores import auc, read_truth, rotation_error_deg
from benchmarks.table import Row, main
from veduta import Veduta

_MIXED = ("fountain-P11", "herz-jesu-P8", "temple-ring", "sacre-coeur-10", "reichstag-10", "lund")
_OTHER_PLACES = ("sacre-coeur-10", "reichstag-10", "imc-church", "lund", "porto-camara")


def measure(data: Path, work: Path) -> list[Row]:
    work /= "photo-updates"
    return [*mixed(data, work), *instalments(data, work), *locating(data, work)]


def mixed(data: Path, work: Path) -> Iterator[Row]:
    """The plain folder arrives as ten parts in eleven, and then the rest."""
    photos = _shuffled([photo for name in _MIXED for photo in photos_of(data, name)])
    plain, marked, store = (emptied(work / name) for name in ("plain", "marked", "store"))
    late = len(photos) // 11
    for number, photo in enumerate(photos):
        name, picture = f"{number:03}_{photo.parents[1].name}.jpg", Image.open(photo)
        (plain / name).write_bytes(photo.read_bytes())
        watermarked(picture, "across").save(marked / name, quality=92, exif=picture.getexif())
    files, arriving = sorted(plain.iterdir()), emptied(work / "arriving")
    first = ingest(copy_into(arriving, files[late:]), store)
    second = ingest(copy_into(arriving, files[:late]), store)
    after = {name: pose for site in second.poses for name, pose in site.items()}
    old = [(pose, after.get(name)) for site in first.poses for name, pose in site.items()]
    moved = sum(now is None or not np.array_equal(was[1], now[1]) for was, now in old)
    yield Row(
        f"Adding {late} photos to {len(files) - late}",
        f"{second.cpu_s:.1f} s; {len(after) - len(old)} placed, {moved} old cameras moved",
        f"the first run: {first.cpu_s:.1f} s",
        f"{second.cpu_s / first.cpu_s:.0%}",
    )
    for title, folder in (("Six sets in one folder", plain), ("With one watermark", marked)):
        run = ingest(folder, emptied(store))
        sizes = ", ".join(str(len(site)) for site in run.poses)
        members = [[*(p.path for p in s.photos), *s.unposed] for s in run.sites]
        count = sum(len({Path(path).name[4:] for path in paths}) > 1 for paths in members)
        yield Row(
            f"{title}, {len(photos)} photos", f"{len(members)} sites of {sizes}; {count} mixed"
        )


def instalments(data: Path, work: Path) -> Iterator[Row]:
    for name in SURVEYED:
        photos, truth = _shuffled(photos_of(data, name)), read_truth(data / "photos" / name)
        folder, store = emptied(work / "arriving"), emptied(work / "store")
        runs = [ingest(copy_into(folder, photos[part::5]), store) for part in range(5)]
        whole = ingest(folder, emptied(store))
        yield Row(
            f"{name} in five instalments",
            f"AUC@5 {auc(runs[-1].poses, truth):.1f}",
            f"one run: {auc(whole.poses, truth):.1f}",
        )


def locating(data: Path, work: Path) -> Iterator[Row]:
    """Every fourth photo is left out. Its error is in rotation, once the frames are aligned."""
    errors, seconds, accepted = [], [], []
    elsewhere = [photo for name in _OTHER_PLACES for photo in photos_of(data, name)[:10:2]]
    for name in SURVEYED:
        photos, truth = photos_of(data, name), read_truth(data / "photos" / name)
        left_out, store = photos[1::4], emptied(work / "store")
        kept = copy_into(emptied(work / "arriving"), set(photos) - set(left_out))
        turns = [truth[n][0].T @ pose[0] for n, pose in ingest(kept, store).poses[0].items()]
        true_from_site = Rotation.from_matrix(turns).mean().as_matrix()
        collection = Veduta(store).photos()
        accepted += [collection.locate(photo).site is not None for photo in elsewhere]
        for photo in left_out:
            started = time.process_time()
            camera = collection.locate(photo).camera
            seconds.append(time.process_time() - started)
            true = truth[photo.name][0] @ true_from_site
            errors.append(rotation_error_deg(np.array(camera.rotation), true) if camera else 180)
    yield Row(
        f"`locate`, {len(errors)} left-out photos",
        f"{np.mean(np.array(errors) < 2):.0%} within 2°, median {np.median(errors):.2f}°; "
        f"p95 {np.quantile(seconds, 0.95):.2f} s",
    )
    yield Row(f"`locate`, {len(accepted)} photos of other places", f"{sum(accepted)} accepted")


def _shuffled(photos: list[Path]) -> list[Path]:
    return random.Random(0).sample(photos, len(photos))


if __name__ == "__main__":
    main(measure, __doc__)
