"""How well a mesh collection answers labelled queries."""

from veduta_schemas.meshes import Method
from veduta_schemas.record import Record


class Measures(Record):
    """Means over a group of queries, each from 0 to 1."""

    group: str
    queries: int
    precision_at_1: float
    """Whether the first hit is relevant. For mesh queries, the PSB calls it nearest neighbour."""
    found_in_5: float
    """Whether any of the first five hits is."""
    mean_average_precision: float
    first_tier: float
    """The share of the relevant models that are among as many first hits."""
    dcg: float
    """Discounted cumulative gain, as a share of the best ranking's."""


class Curve(Record):
    """Precision against recall, for queries of so many pictures of one class."""

    name: str
    pictures: int
    recall: list[float]
    precision: list[float]


class Evaluation(Record):
    snapshot: str
    method: Method
    groups: list[Measures]
    curves: list[Curve] = []
    failed: list[str] = []
    """The queries that could not be answered, each with its cause. They score 0."""
    skipped: list[str] = []
    """The queries to which no model of the collection is relevant. They are not scored."""


class IdentifyMeasures(Record):
    """Shares of a group of photos, judged by each one's first candidate, and two counts."""

    group: str
    queries: int
    first: float
    in_five: float
    rightly_found: float
    wrongly_found: float
    found_when_absent: float
    """Something was found although the right models were left out of the collection."""
    confident: int
    """How many first candidates had a probability of 0.9 or more."""
    confident_right: int


class IdentifyEvaluation(Record):
    snapshot: str
    groups: list[IdentifyMeasures]
    failed: list[str] = []
    skipped: list[str] = []
    """As in `Evaluation`."""
