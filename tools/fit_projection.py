"""Make the encoder's `projection.safetensors` from everyday words and upright furniture.

    python tools/fit_projection.py /usr/share/sweethome3d/furniture

The folder is that of Debian's package sweethome3d-furniture 1.8. No benchmark data takes part.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from veduta_workers.encoders.projection import DIMENSIONS, FILE
from veduta_workers.encoders.siglip import embed_text
from veduta_workers.geometry.axes import find_axes
from veduta_workers.geometry.normalise import Shape, normalise
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, candidate_orientations
from veduta_workers.meshes.appearance.views import embed_views
from veduta_workers.rendering.renderer import Renderer

PLAIN = "a photo of a {}"
NOUNS_A_STYLE = 16


def lines(name: str) -> list[str]:
    return [
        line.strip()
        for line in re.split("[,\n]", Path(__file__).with_name(name).read_text())
        if line.strip()
    ]


def embed_words() -> tuple[NDArray, NDArray]:
    """Return the nouns' embeddings (nouns, 768), and how each style moves one (styles, 768)."""
    nouns, rng = lines("nouns.txt"), np.random.default_rng(0)
    plain = np.stack([embed_text(PLAIN.format(noun)) for noun in nouns])
    moves = []
    for style in lines("styles.txt"):
        some = rng.choice(len(nouns), NOUNS_A_STYLE, replace=False)
        moves.append(np.mean([embed_text(style.format(nouns[i])) - plain[i] for i in some], axis=0))
    return plain, np.stack(moves)


def furniture(folder: Path) -> Iterator[Shape]:
    """Yield the models that are stored with Y up, but for doors and windows."""
    for library in map(ZipFile, sorted(folder.glob("*.sh3f"))):
        text = library.read("PluginFurnitureCatalog.properties").decode("latin1")
        entries = dict(re.findall(r"^(\w+#\d+)=(.*?)\r?$", text, re.MULTILINE))
        for number in re.findall(r"^model#(\d+)", text, re.MULTILINE):
            name, category = entries[f"model#{number}"], entries[f"category#{number}"]
            if f"modelRotation#{number}" not in entries and not category.startswith("Doors"):
                yield normalise(load_mesh(library.read(name[1:]), name))


def embed_stances(folder: Path) -> tuple[NDArray, NDArray]:
    """Return each model's view in each stance (models, 6, 768), and which stance is upright."""
    views, truths = [], []
    for shape in furniture(folder):
        orientations = candidate_orientations(find_axes(shape))
        if orientations[:, 1, 1].max() >= 0.98:
            views.append(embed_views(Renderer(shape), FRONT_VIEW @ orientations))
            truths.append(orientations[:, 1, 1].argmax())
    return np.stack(views), np.array(truths)


def fit(nouns: NDArray, moves: NDArray, views: NDArray, truths: NDArray) -> dict[str, NDArray]:
    """Keep the directions in which nouns differ; shrink those in which stances and styles do."""
    changes = views - views.mean(axis=1, keepdims=True)
    turning, styling = np.cov(changes.reshape(-1, views.shape[2]).T), np.cov(moves.T)
    kept = np.linalg.eigh(np.cov(nouns.T))[1][:, -DIMENSIONS:]
    noise = turning / np.trace(turning) + styling / np.trace(styling)
    variances, axes = np.linalg.eigh(kept.T @ noise @ kept)
    basis = kept @ axes / np.sqrt(1 + variances / (4 * variances.mean()))
    truly = np.arange(len(truths)), truths
    looks = (nouns - nouns.mean(axis=0)) @ basis
    ridge = 1e-3 * np.eye(len(turning))
    return {
        "basis": basis,
        "upright": np.linalg.solve(turning + ridge, changes[truly].mean(axis=0)),
        "mean_view": views[truly].mean(axis=0) @ basis,
        "nouns": looks / np.linalg.norm(looks, axis=1, keepdims=True),
    }


def save(arrays: dict[str, NDArray]) -> None:
    save_file({name: np.ascontiguousarray(a, np.float16) for name, a in arrays.items()}, FILE)


if __name__ == "__main__":
    save(fit(*embed_words(), *embed_stances(Path(sys.argv[1]))))
