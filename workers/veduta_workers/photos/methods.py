"""The feature extractors, global descriptors and matchers that a `PhotoRecipe` can name.

To add one, implement its interface and list it here. Raise its version when its output changes.
"""

from collections.abc import Mapping
from typing import TypeVar

from veduta_schemas.errors import RefusedError
from veduta_schemas.limits import Limits
from veduta_schemas.mapping import Method, PhotoRecipe
from veduta_workers.io.images.sidecars import Sidecars
from veduta_workers.photos.features.base import FeatureExtractor, GlobalDescriptor
from veduta_workers.photos.features.extraction import describe_photo
from veduta_workers.photos.features.sift import RootSift
from veduta_workers.photos.features.vlad import Vlad
from veduta_workers.photos.matching.base import Matcher
from veduta_workers.photos.matching.nearest_neighbours import NearestNeighbourMatcher
from veduta_workers.storage.bundle import Bundle

T = TypeVar("T")

EXTRACTORS: dict[Method, FeatureExtractor] = {Method(name="rootsift", version=1): RootSift()}
GLOBAL_DESCRIPTORS: dict[Method, GlobalDescriptor] = {Method(name="vlad", version=1): Vlad()}
MATCHERS: dict[Method, Matcher] = {
    Method(name="nearest-neighbour", version=1): NearestNeighbourMatcher()
}


def extract(
    recipe: PhotoRecipe,
    data: bytes,
    limits: Limits,
    earlier: Bundle | None = None,
    sidecars: Sidecars | None = None,
) -> Bundle:
    """Return the result of the features stage for an image file."""
    extractor = _find(EXTRACTORS, recipe.features, "feature extractor")
    return describe_photo(data, limits, extractor, global_descriptor(recipe), earlier, sidecars)


def global_descriptor(recipe: PhotoRecipe) -> GlobalDescriptor:
    return _find(GLOBAL_DESCRIPTORS, recipe.retrieval, "global descriptor")


def matcher(recipe: PhotoRecipe) -> Matcher:
    return _find(MATCHERS, recipe.matching, "matcher")


def _find(known: Mapping[Method, T], method: Method, role: str) -> T:
    if method not in known:
        raise RefusedError(f"this release has no {role} {method.name} of version {method.version}")
    return known[method]
