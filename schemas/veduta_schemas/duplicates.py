"""Models that have one shape. Only geometry is compared, not colours or textures."""

from veduta_schemas.meshes import Model
from veduta_schemas.record import Record


class Copy(Model):
    """A model laid on the first of its group."""

    exact: bool
    """Whether the two surfaces agree within rounding."""
    deviation: float
    """The greatest distance between them, as a share of the first model's radius."""


class Relative(Copy):
    """Not a duplicate: it is scaled, mirrored or altered, or several of these."""

    scale: float
    """Its size over the first model's; exactly 1 if the sizes agree."""
    mirrored: bool
    altered: bool
    """It differs by more than its facets explain: it is a revision, or a rough remesh."""


class DuplicateGroup(Record):
    same: list[Copy]
    """One shape at one size and of one hand, in any position, format and tessellation."""
    relatives: list[Relative]


class Duplicates(Record):
    snapshot: str
    groups: list[DuplicateGroup]
