"""Camera poses and CPU time on each photo set, beside pycolmap's defaults."""

from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.photo_runs import SURVEYED, TOURIST, emptied, ingest
from benchmarks.pose_peer import PeerRun, run_peer
from benchmarks.pose_scores import Pose, auc, badly_placed, read_truth
from benchmarks.table import Row, main
from veduta_workers.photos.features.sift import WORKING_PIXELS


def measure(data: Path, work: Path) -> list[Row]:
    """The peer takes ten minutes, so its results stay in `work` until they are deleted."""
    rows, seconds, surveyed, peak_mb = [], [], [], 0.0
    tourist, marks = [], []
    for folder in (
        data / "photos" / name for name in (*SURVEYED, *TOURIST, "lund", "porto-camara")
    ):
        truth, images = read_truth(folder), folder / "images"
        ours = ingest(images, emptied(work / "poses" / folder.name))
        peer = run_peer(images, work / "pycolmap" / f"{folder.name}.json")
        summary = _summary(ours.poses, truth, ours.cpu_s)
        if ours.sites and (fit := ours.sites[0].georeference):
            summary += f"; a median {fit.median_error_m:.1f} m from its GPS"
        if ours.sites and ours.sites[0].unposed:
            summary += f"; {len(ours.sites[0].unposed)} more in the largest site without a pose"
        marks.append(ours.errors_deg(truth))
        name = f"{folder.name}, {len(list(images.iterdir()))} photos"
        theirs = _summary(peer.sites, truth, peer.cpu_s)
        rows.append(Row(name, summary, f"pycolmap: {theirs}", f"{peer.cpu_s / ours.cpu_s:.1f}x"))
        reduced = _at_our_resolution(images, work / "pycolmap" / f"{folder.name}-reduced.json")
        seconds.append((ours.cpu_s, peer.cpu_s, (reduced or peer).cpu_s))
        peak_mb = max(peak_mb, ours.peak_mb)
        if folder.name in SURVEYED:
            surveyed.append((auc(ours.poses, truth), auc(peer.sites, truth)))
        if folder.name in TOURIST:
            tourist.append((auc(ours.poses, truth), auc(peer.sites, truth)))
    errors, doubtful = map(np.concatenate, zip(*marks, strict=True))
    our_s, peer_s, reduced_s = np.sum(seconds, axis=0)
    our_auc, peer_auc = np.mean(surveyed, axis=0)
    return [
        *rows,
        Row(
            "Cameras marked as doubtful",
            f"{doubtful[errors > 5].sum()} of {(errors > 5).sum()} over 5° off; "
            f"{doubtful[errors < 1].sum()} of {(errors < 1).sum()} within 1°",
        ),
        Row("The tourist sets' mean AUC@5", *(f"{mean:.1f}" for mean in np.mean(tourist, axis=0))),
        Row(
            "Mean AUC@5 of the surveyed sets",
            f"{our_auc:.1f}",
            f"pycolmap: {peer_auc:.1f}",
            f"{(100 - peer_auc) / (100 - our_auc):.1f}x less error",
        ),
        Row(
            f"Photo ingestion, {len(seconds)} sets",
            f"{our_s:.0f} s; {peak_mb:.0f} MB a process",
            f"pycolmap: {peer_s:.0f} s",
            f"{peer_s / our_s:.1f}x",
        ),
        Row(
            "The same, with the large photos reduced for the peer too",
            f"{our_s:.0f} s",
            f"pycolmap: {reduced_s:.0f} s",
            f"{reduced_s / our_s:.1f}x",
        ),
    ]


def _at_our_resolution(images: Path, cache: Path) -> PeerRun | None:
    """Run the peer again if a set's photos have over twice the pixels that Veduta works with."""
    sizes = np.array([Image.open(path).size for path in images.iterdir()])
    excess = np.median(sizes.prod(axis=1)) / WORKING_PIXELS
    side = round(np.median(sizes.max(axis=1)) / np.sqrt(excess))
    return run_peer(images, cache, side) if excess > 2 else None


def _summary(sites: list[dict[str, Pose]], truth: dict[str, Pose], cpu_s: float) -> str:
    parts = [f"{' + '.join(str(len(site)) for site in sites) or 0} placed"]
    if truth:
        parts += [f"{len(badly_placed(sites, truth))} wrongly", f"AUC@5 {auc(sites, truth):.1f}"]
    return ", ".join([*parts, f"{cpu_s:.1f} s"])


if __name__ == "__main__":
    main(measure, __doc__)
