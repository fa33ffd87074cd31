"""The encoders by name, and the encoder and projection that a collection's recipe stands for."""

from veduta_schemas.errors import RefusedError, UsageError
from veduta_schemas.mapping import EmbeddingRecipe
from veduta_schemas.meshes import MeshRecipe
from veduta_workers.encoders.base import Encoder
from veduta_workers.encoders.projection import Projection, identity_projection, load_projection
from veduta_workers.encoders.siglip import SIGLIP, SIGLIP2

ENCODERS: dict[str, Encoder] = {encoder.name: encoder for encoder in (SIGLIP, SIGLIP2)}
DEFAULT_ENCODER = SIGLIP.name


def find_encoder(name: str) -> Encoder:
    if name not in ENCODERS:
        raise UsageError(f"there is no encoder named {name}; choose from {', '.join(ENCODERS)}")
    return ENCODERS[name]


def with_encoder(recipe: MeshRecipe, name: str) -> MeshRecipe:
    """Return the recipe with this encoder, as a new collection would use it."""
    encoder = find_encoder(name)
    return recipe.model_copy(
        update={
            "encoder": name,
            "encoder_version": encoder.version,
            "projection": encoder.projection,
            "view_adapter": encoder.view_adapter,
            "views": 7,
        }
    )


def encoder_of(recipe: MeshRecipe | EmbeddingRecipe) -> Encoder:
    """Return the recipe's encoder. Raises RefusedError unless it is here in the same version."""
    encoder = ENCODERS.get(recipe.encoder)
    if encoder is None or encoder.version != recipe.encoder_version:
        command = "index --reindex" if isinstance(recipe, MeshRecipe) else "ingest"
        raise RefusedError(
            f"this Veduta lacks version {recipe.encoder_version} of the encoder {recipe.encoder}, "
            "which the collection was made with; use the Veduta that made it, or run "
            f"`veduta {command} --encoder {encoder.name if encoder else DEFAULT_ENCODER}`"
        )
    return encoder


def projection_of(recipe: MeshRecipe) -> Projection:
    if recipe.projection is None:
        return identity_projection(encoder_of(recipe).dimensions)
    return load_projection(recipe.projection)
