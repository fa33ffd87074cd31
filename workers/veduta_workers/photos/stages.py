"""The photo job's stages.

The algorithms are imported late, so that a worker loads pycolmap only if it solves sites.
"""

import contextlib
from functools import partial

import numpy as np

from veduta_schemas.errors import MissingExtraError, UnavailableError
from veduta_schemas.mapping import (
    Clip,
    EmbeddingRecipe,
    FrameTask,
    PhotoFacts,
    PhotoRecipe,
    SiteTask,
)
from veduta_workers.encoders.registry import encoder_of
from veduta_workers.io.suffixes import VIDEO_SUFFIXES
from veduta_workers.photos.features.base import Features
from veduta_workers.stage import Inputs, Stage
from veduta_workers.storage.bundle import Bundle


def _extract_features(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameter is a `FrameTask`, or the key of the result from before a file was edited."""
    from veduta_workers.io.images.formats import is_image, video_demuxer
    from veduta_workers.photos import methods

    if isinstance(inputs.params, dict):
        return _extract_from_keyframe(recipe, inputs)
    data, earlier = inputs.data, inputs.read(inputs.params) if inputs.params else None
    named_as_video = inputs.name.lower().endswith(tuple(VIDEO_SUFFIXES))
    if video_demuxer(data) or (named_as_video and not is_image(data)):
        from veduta_workers.photos.features.video import describe_video

        describe = partial(methods.extract, recipe, limits=inputs.limits)
        return describe_video(data, inputs.side_files, inputs.limits, describe)
    return methods.extract(recipe, data, inputs.limits, earlier, inputs.side_files)


def _compile_features(recipe: PhotoRecipe) -> None:
    from veduta_workers.photos.features.sift import compile_kernels

    compile_kernels()


def _select_keyframes(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos.features.video import extract_keyframes

    return extract_keyframes(inputs.data, Clip.model_validate(inputs.params), inputs.limits)


def _extract_from_keyframe(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos import methods
    from veduta_workers.photos.features.extraction import with_facts

    task = FrameTask.model_validate(inputs.params)
    jpeg = inputs.read(task.clip)[task.time].tobytes()
    earlier = inputs.read(task.earlier) if task.earlier else None
    return with_facts(methods.extract(recipe, jpeg, inputs.limits, earlier), task.facts)


def _embed(recipe: EmbeddingRecipe, inputs: Inputs) -> Bundle:
    """The parameter is the key of the photo's features, whose thumbnail is embedded."""
    from veduta_workers.io.images import read_picture
    from veduta_workers.photos.features.embedding import embed_photo, quantised

    encoder, thumbnail = encoder_of(recipe), inputs.read(inputs.params)["thumbnail"].tobytes()
    try:
        embedding = embed_photo(encoder, read_picture(thumbnail, max_side=2**16).rgb)
    except UnavailableError as error:  # Ingestion goes on, and the next run tries again.
        raise MissingExtraError(str(error)) from error
    codes, scales = quantised(embedding[None])
    return Bundle.of(codes=codes, scales=scales)


def _fetch_encoder(recipe: EmbeddingRecipe) -> None:
    with contextlib.suppress(UnavailableError):  # The first task reports it.
        encoder_of(recipe).fetch()


def _match_preemptively(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of a photo and of its candidates."""
    from veduta_workers.photos import methods

    photo, *others = (Features.from_arrays(b.arrays) for b in inputs.read_all(inputs.params))
    scores = [methods.matcher(recipe).preemptive_score(photo, other) for other in others]
    return Bundle.of(votes=np.array(scores, np.int32))


def _match_pair(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    """The parameters are the keys of two photos."""
    from veduta_workers.photos import methods
    from veduta_workers.photos.matching.verification import verify_pair

    first, second = (Features.from_arrays(b.arrays) for b in inputs.read_all(inputs.params))
    return verify_pair(first, second, methods.matcher(recipe).match(first, second)).to_bundle()


def _solve_sites(recipe: PhotoRecipe, inputs: Inputs) -> Bundle:
    from veduta_workers.photos.matching.verification import VerifiedPair
    from veduta_workers.photos.sites.serialization import read_parts, read_reconstruction, read_view
    from veduta_workers.photos.sites.solving import Group, solve_sites

    task = SiteTask.model_validate(inputs.params)
    views, facts, matches, stationary = {}, {}, {}, set()
    for index, photo in enumerate(inputs.read_all(task.photos.values())):
        views[index], facts[index] = read_view(photo), photo.record(PhotoFacts)
    pairs = map(VerifiedPair.from_bundle, inputs.read_all(key for _, _, key in task.pairs))
    for (a, b, _), pair in zip(task.pairs, pairs, strict=True):
        matches[a, b] = pair.matches
        if not pair.has_baseline:
            stationary.add((a, b))
    earlier = [
        read_reconstruction(inputs.read(s.key), s.part) for s in task.earlier if task.may_keep
    ]
    number = {origin: index for index, origin in enumerate(task.photos)}
    parts = [model for one in inputs.read_all(task.parts) for model in read_parts(one, number)]
    group = Group(views, facts, matches, frozenset(stationary), earlier, parts)
    return solve_sites(inputs.key, task, group)


FEATURES = Stage(
    "photos.features", 2, PhotoRecipe, _extract_features, _compile_features, comparable_since=1
)
KEYFRAMES = Stage("photos.keyframes", 1, PhotoRecipe, _select_keyframes)
PREEMPTIVE_MATCHES = Stage("photos.screens", 1, PhotoRecipe, _match_preemptively)
"""Preemptive matching."""
PAIRS = Stage("photos.pairs", 2, PhotoRecipe, _match_pair)
SITES = Stage("photos.sites", 2, PhotoRecipe, _solve_sites, queue="mapping", timeout_s=6 * 3600)
EMBED = Stage("photos.embed", 1, EmbeddingRecipe, _embed, _fetch_encoder)
STAGES = (FEATURES, KEYFRAMES, PREEMPTIVE_MATCHES, PAIRS, SITES, EMBED)
