"""A mesh collection's settings, its models, and the results of a search."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field

from veduta_schemas.record import Argument, Fault, Name, Recipe, Record

Method = Literal["appearance", "silhouette"]
LeftOut = Literal["ground plane", "specks", "supports", "negative volumes"]
"""Geometry of a file that its model does not include."""
Vector = tuple[float, float, float]
MILLIMETRES = {None: 1, "um": 1e-3, "mm": 1, "cm": 10, "m": 1000, "in": 25.4, "ft": 304.8}
"""The size of each unit. A file that states none is taken to be in millimetres, as slicers do."""
MAX_HITS = 10_000
MAX_IMAGES = 16


def _checked_box(box: tuple[float, float, float, float]) -> tuple[float, float, float, float]:
    left, top, right, bottom = box
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise ValueError("a box is left, top, right, bottom, each from 0 to 1")
    return box


Box = Annotated[tuple[float, float, float, float], AfterValidator(_checked_box)]
"""Left, top, right and bottom, as fractions of the upright picture's width and height."""
_Fraction = Annotated[float, Field(ge=0, le=1)]
Point = tuple[_Fraction, _Fraction]
"""Across and down, as fractions of the same."""


class GeometryRecipe(Recipe):
    """The part of a `MeshRecipe` that the geometry stage depends on."""

    materials: bool = False


class MeshRecipe(Recipe):
    """What is computed for each mesh."""

    method: Method = "appearance"
    materials: bool = False
    """Whether colours and textures are read. A new appearance collection reads them."""
    colour_apart: bool = False
    """Views are embedded in grey, and colour as an offset. Format 1 embedded them in colour."""
    encoder: str = "siglip"
    """The defaults of this and the fields below are release 0.1.0's, not a new collection's."""
    encoder_version: int = 1
    projection: Name | None = "siglip-1"
    view_adapter: Name | None = None
    views: Literal[7, 8] = 8

    @property
    def geometry(self) -> GeometryRecipe:
        """Colours that are embedded apart leave the geometry stage as it is without them."""
        return GeometryRecipe(materials=self.materials and not self.colour_apart)


class Prior(Argument):
    """The coefficients of equations 7 and 8. Changing them recomputes no mesh."""

    alpha: Annotated[float, Field(ge=0, allow_inf_nan=False)] = 0.01
    """How much likelier a model with few characteristic views is."""
    beta: Annotated[float, Field(ge=0, le=1)] = 0.01
    """How much likelier a characteristic view is that stands for many views."""


def _listed_tags(tags: Any) -> Any:
    return [tags] if isinstance(tags, str | int) else [] if tags is None else tags


Tags = Annotated[list[str], BeforeValidator(_listed_tags)]
"""One tag may stand for a list of one."""


class ModelFilters(Record):
    """What a listing of models may be narrowed by. A model must pass every filter."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    text: str | None = None
    """Words that must each match its name, folders, tags or note. The best match comes first."""
    tag: Tags = []
    under: str | None = None
    size: str | None = None
    named: str | None = None
    """Strings that its path must hold below its source, in any case and with any accents."""
    external_id: str | None = None


class SearchParameters(Record):
    """The parts of a search that are not files. Every interface's request extends this record."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    text: str | None = None
    """What the object is, or words of its name, folders, tags or note."""
    like: str | None = None
    """A model of the collection to search with, which is left out of the results."""
    k: Annotated[int, Field(ge=1, le=MAX_HITS)] = 10
    """How many results."""
    method: Method | None = None
    """The default is the collection's."""
    under: str | None = None
    """Only models in this folder: its path, or the end of it. It is compared as text."""
    size: str | None = None
    """Only models of this size, such as `40`, `40x20x10` or `30..50`."""
    tag: Tags = []
    """Only models that have all these tags."""
    by_kit: bool = False
    """Return only the best model of each kit, so that `k` counts kits."""

    def parameters(self) -> dict[str, Any]:
        """Return these fields alone, to pass from one kind of request to another."""
        return {name: getattr(self, name) for name in SearchParameters.model_fields}


class MeshSummary(Record):
    models: int
    parts: list[str]
    """The names of the segments that hold the models' descriptors."""
    unembedded: int = 0
    """Models that were published before their embeddings were ready."""
    early_base: bool = False
    """The appearance statistics date from the middle of a run, and will be computed again."""

    @property
    def coverage(self) -> float:
        return 1 - self.unembedded / max(self.models, 1)


class Viewpoint(Record):
    """A camera that faces the model's centre, in the frame of the model's file."""

    rotation: tuple[Vector, Vector, Vector]
    """`cam_from_model`: its rows point to the picture's right, down, and away from the viewer."""
    direction: Vector
    """From the model towards the viewer."""


class CharacteristicView(Viewpoint):
    represents: int
    """How many of the 320 views it stands for."""


class Model(Record):
    """A file, or an object within one. Copies of one file are one model."""

    id: str
    """It stays the same when the file is moved, renamed or edited."""
    path: str
    paths: list[str]
    dimensions: Vector
    """Of the bounding box along the file's x, y and z, in the file's unit."""
    unit: str | None
    """Where the file states a credible one."""
    dimensions_mm: Vector = Field(
        default_factory=lambda m: tuple(side * MILLIMETRES[m["unit"]] for side in m["dimensions"])
    )
    """The size that is shown, and that filters compare."""
    faces: int
    coloured: bool = False
    """Whether its thumbnail is drawn in the file's materials."""
    kit: str | None = None
    """The archive or folder of the design that `path` belongs to, or else the file itself."""
    part_of: str | None = None
    """For an object within a file, whose path ends in `#name`, the id of the whole file."""
    copies: int = 1
    """How many times its file holds this object."""
    left_out: list[LeftOut] = []
    tags: list[str] = []
    note: str | None = None
    external_ids: list[str] = []
    """The ids that callers have attached."""


class Containment(Record):
    contains: list[Model] = []
    """The distinct objects within this file."""
    used_in: list[Model] = []
    """The files that hold an object of this shape, size and hand, or all of this file's objects."""


class ShownModel(Containment, Model):
    views: list[CharacteristicView]


class ModelPage(Record):
    snapshot: str
    total: int
    offset: int
    models: list[Model]


class ModelList(Record):
    """What `veduta models` prints."""

    snapshot: str
    total: int
    results: list[Model]


class KitMember(Record):
    id: str
    path: str


class Hit(Model):
    score: float
    """From 0 to 1, falling down the list."""
    viewpoint: Viewpoint
    """From where the model fits the first picture's outline; failing that, a standard view."""
    others_in_kit: list[KitMember] = []
    """With `by_kit`, the kit's other models that rank above every kit that is not returned."""


Coverage = Annotated[
    float,
    Field(
        description="The share of the models that were compared by appearance, if the collection "
        "uses it. Below 1, a run is still embedding the rest, which match by name and outline only."
    ),
]


class SearchResult(Record):
    snapshot: str
    method: Method
    results: list[Hit]
    coverage: Coverage = 1


class FailedQuery(Record):
    """Stands in a batch's output for a line that could not be answered."""

    results: list[Hit] = []
    error: Fault
