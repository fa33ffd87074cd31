"""Groups of models that have the same shape."""

from typing import Literal

from veduta_schemas.meshes import Model
from veduta_schemas.record import Record

Keep = Literal["oldest", "newest", "smallest", "largest", "shortest", "archived"]
"""Rules for which of several interchangeable files to keep."""


class Copy(Model):
    """A model compared with the first of its group. Its `paths` are identical files."""

    exact: bool
    """Whether it can stand in for the first: the same surface, and nothing else in either file."""
    same_surface: bool = True
    """Whether the surfaces agree within rounding, whatever the colours and slicer settings."""
    deviation: float
    """The greatest distance between them, as a share of the first model's radius."""
    archived: bool = False
    """Its paths are members of archives. Only the first of a group can then be `exact`."""


class Relative(Copy):
    """Not a duplicate: it is scaled, mirrored or altered, or several of these."""

    scale: float
    """Its size over the first model's; exactly 1 if the sizes agree."""
    mirrored: bool
    altered: bool
    """It differs by more than its facets explain: it is a revision, or a rough remesh."""


class DuplicateGroup(Record):
    same: list[Copy]
    """The same shape, size and handedness, in any position, format and tessellation."""
    relatives: list[Relative]
    spare_bytes: int = 0
    """What deleting the spare files would free."""
    accepted: bool = False
    """A user has said that these files may all stay."""

    def spare_paths(self) -> list[str]:
        """Return the files that can be deleted as long as the first path is kept."""
        return [path for copy in self.same if copy.exact for path in copy.paths][1:]


class Duplicates(Record):
    snapshot: str
    groups: list[DuplicateGroup]
    """Each listed file was read just now, and has the content that was indexed."""
    unverified: list[str] = []
    """Files left out of the groups, because they are gone, have changed or cannot be read."""
    spare_bytes: int = 0
    accepted: int = 0
    """How many groups were left out because a user accepted them."""


class DuplicateCheck(Record):
    """What a collection holds of a file from outside. Each listed file was read just now."""

    snapshot: str
    path: str
    identical: list[str]
    """The paths in `same` that have the file's very bytes, and its materials and textures."""
    same: list[Copy]
    """Models of the same shape and size, each compared with the file."""
    relatives: list[Relative]
    unverified: list[str] = []


class Acceptance(Record):
    """The files whose group was accepted, or is no longer."""

    paths: list[str]
    accepted: bool
