"""Fit an encoder's projection from WordNet's nouns and from furniture that is stored upright.

ROOT is `/` with Debian's packages wordnet-base and sweethome3d-furniture installed, or a folder
into which they were unpacked. No benchmark's data or class names take part.
"""

import argparse
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from zipfile import ZipFile

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import save_file

from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.projection import Projection, data_file
from veduta_workers.encoders.registry import DEFAULT_ENCODER, find_encoder
from veduta_workers.geometry.axes import find_axes
from veduta_workers.geometry.normalise import Shape, normalise
from veduta_workers.geometry.vectors import l2_normalise
from veduta_workers.io.meshes.load import load_mesh
from veduta_workers.meshes.appearance.orientation import FRONT_VIEW, candidate_orientations
from veduta_workers.rendering.renderer import Renderer

DIMENSIONS = 256
PLAIN_CAPTION = "a photo of a {}"
FRONT_AND_REAR = (
    ("a {} seen from the front", "a {} seen from behind"),
    ("front view of a {}", "rear view of a {}"),
)
NOUNS_PER_STYLE = 16
PHYSICAL_THINGS = {"05", "06", "08", "13", "17", "20"}
"""WordNet's lexicographer files: animal, artifact, body, food, natural object and plant."""


def everyday_nouns(wordnet: Path) -> list[str]:
    """Return the nouns of WordNet's tagged corpus whose commonest sense is a physical thing.

    Of several synonyms, only the synset's first is kept.
    """

    def rows(name: str) -> Iterator[list[str]]:
        lines = (wordnet / name).read_text().splitlines()
        return (line.split() for line in lines if not line.startswith(" "))

    head_words = {row[0]: row[4] for row in rows("data.noun") if row[1] in PHYSICAL_THINGS}
    nouns = []
    for lemma, _, senses, *rest in rows("index.noun"):
        tagged_senses, commonest = rest[-int(senses) - 1], rest[-int(senses)]
        if int(tagged_senses) and head_words.get(commonest) == lemma:
            nouns.append(lemma.replace("_", " "))
    return nouns


def embed_words(encoder: Encoder, nouns: Sequence[str]) -> tuple[NDArray, NDArray]:
    """Return the nouns' embeddings, and the mean offset that each style of caption adds to one."""
    plain = np.stack([encoder.embed_text(PLAIN_CAPTION.format(noun)) for noun in nouns])
    offsets, rng = [], np.random.default_rng(0)
    for style in Path(__file__).with_name("styles.txt").read_text().splitlines():
        sample = rng.choice(len(nouns), NOUNS_PER_STYLE, replace=False)
        styled = np.stack([encoder.embed_text(style.format(nouns[i])) for i in sample])
        offsets.append((styled - plain[sample]).mean(axis=0))
    return plain, np.stack(offsets)


def frontal_probe(encoder: Encoder, nouns: Sequence[str]) -> NDArray:
    """Return the mean difference between captions of front views and of rear views."""
    differences = [
        encoder.embed_text(front.format(noun)) - encoder.embed_text(rear.format(noun))
        for noun in nouns[:: 1 + len(nouns) // 32]
        for front, rear in FRONT_AND_REAR
    ]
    return l2_normalise(np.mean(differences, axis=0))


def furniture_files(folder: Path) -> Iterator[tuple[ZipFile, str]]:
    """Yield Sweet Home 3D's models that are stored with Y up, except doors and windows."""
    for library in map(ZipFile, sorted(folder.glob("*.sh3f"))):
        text = library.read("PluginFurnitureCatalog.properties").decode("latin1")
        entries = dict(re.findall(r"^(\w+#\d+)=(.*?)\r?$", text, re.MULTILINE))
        for number in re.findall(r"^model#(\d+)", text, re.MULTILINE):
            name, category = entries[f"model#{number}"], entries[f"category#{number}"]
            if f"modelRotation#{number}" not in entries and not category.startswith("Doors"):
                yield library, name[1:]


def upright_furniture(folder: Path) -> Iterator[Shape]:
    for library, name in furniture_files(folder):
        yield normalise(load_mesh(library.read(name), name))


def embed_orientations(encoder: Encoder, shapes: Iterable[Shape]) -> tuple[NDArray, NDArray]:
    """Return the views (models, 6, dimensions) of shapes with Y up, and which view is upright."""
    views, upright = [], []
    for shape in shapes:
        orientations = candidate_orientations(find_axes(shape))
        if orientations[:, 1, 1].max() >= 0.98:
            pictures = Renderer(shape).on_white(FRONT_VIEW @ orientations, encoder.side)
            views.append(encoder.embed_views(pictures))
            upright.append(orientations[:, 1, 1].argmax())
    return np.stack(views), np.array(upright)


def fit(
    nouns: NDArray,
    styles: NDArray,
    views: NDArray,
    upright: NDArray,
    frontal: NDArray,
    dimensions: int = DIMENSIONS,
) -> Projection:
    """Take the nouns' principal components, and partly whiten the variation of pose and style.

    The uprightness probe is Fisher's linear discriminant between a model's orientations.
    """
    by_pose = views - views.mean(axis=1, keepdims=True)
    pose, style = np.cov(by_pose.reshape(-1, views.shape[2]).T), np.cov(styles.T)
    components = np.linalg.eigh(np.cov(nouns.T))[1][:, -dimensions:]
    nuisance = pose / np.trace(pose) + style / np.trace(style)
    variances, axes = np.linalg.eigh(components.T @ nuisance @ components)
    basis = components @ axes / np.sqrt(1 + variances / (4 * variances.mean()))
    is_upright = np.arange(len(upright)), upright
    return Projection(
        basis=basis,
        upright=np.linalg.solve(pose + 1e-3 * np.eye(len(pose)), by_pose[is_upright].mean(axis=0)),
        frontal=frontal,
        mean_view=views[is_upright].mean(axis=0) @ basis,
        nouns=l2_normalise((nouns - nouns.mean(axis=0)) @ basis),
    )


def save(projection: Projection, target: Path) -> None:
    arrays = {name: np.ascontiguousarray(a, np.float16) for name, a in asdict(projection).items()}
    arrays["nouns"] = np.rint(projection.nouns / np.abs(projection.nouns).max() * 127).astype("i1")
    save_file(arrays, target)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path)
    parser.add_argument("encoder", nargs="?", default=DEFAULT_ENCODER)
    given = parser.parse_args()
    chosen, share = find_encoder(given.encoder), given.root / "usr" / "share"
    if chosen.projection is None:
        parser.error(f"give the encoder {chosen.name} a `projection` name first")
    names = everyday_nouns(share / "wordnet")
    words = embed_words(chosen, names)
    furniture = embed_orientations(chosen, upright_furniture(share / "sweethome3d" / "furniture"))
    save(fit(*words, *furniture, frontal_probe(chosen, names)), data_file(chosen.projection))
    print(f"Wrote {data_file(chosen.projection)}")
