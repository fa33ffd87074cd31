"""`--size` takes what Veduta shows, and lengths as people write them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from veduta.cli.output import dimensions
from veduta_schemas.errors import UsageError
from veduta_schemas.meshes import Model
from veduta_workers.meshes.index.sizes import UNITS, has_size

BOXES = np.array([(40, 20, 10), (900, 450, 0), (1200, 50.8, 4.5)])


@pytest.mark.parametrize(
    ("sizes", "expected"),
    [
        (["40", "4cm", "4 CM", "0.04m", "0,04 m", "4x2cm", "4cm x 20", "10*20*40", '1.6"'], [0]),
        (["800-1000", "80-100cm", "800 to 1,000 mm", "80cm..1m", "1000\N{EN DASH}800"], [1]),
        (["1,200 x 50.8 x 4,5 mm", "1.2m x 2in", "1m..", "1000-"], [2]),
        (["..900", "-1m"], [0, 1]),
    ],
)
def test_lengths_are_read_in_any_unit_and_spelling(sizes, expected):
    for size in sizes:
        assert np.flatnonzero(has_size(BOXES, size)).tolist() == expected, size


@pytest.mark.parametrize("size", ["", "..", "big", "4 parsecs", "1x2x3x4", "1-2-3", "4x", "1.2.3"])
def test_a_size_that_makes_no_sense_is_refused(size):
    with pytest.raises(UsageError, match="not of the form"):
        has_size(BOXES, size)


@given(sides=st.tuples(*[st.floats(1e-5, 1e5)] * 3), unit=st.sampled_from(UNITS))
def test_a_shown_size_finds_its_model(sides, unit):
    model = Model(id="a", path="a", paths=["a"], dimensions=sides, unit=unit, faces=1)
    assert dimensions(model).endswith(" mm")
    assert has_size(np.array([model.dimensions_mm]), dimensions(model)).all()
