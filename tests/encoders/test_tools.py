"""The programs that make the encoder's data files."""

import json

import numpy as np
import pytest

from tools import fit_projection
from tools.find_registers import find_registers
from veduta_workers.encoders import projection
from veduta_workers.encoders.siglip import SIGLIP


def test_a_few_pictures_find_the_shipped_registers_again():
    shipped = json.loads(SIGLIP.registers_file.read_text())
    assert len(set(find_registers(SIGLIP, pictures=8)[:24]) & set(shipped)) >= 20


def test_nouns_are_chosen_by_their_commonest_sense(tmp_path):
    (tmp_path / "data.noun").write_text(
        "  1 A licence line\n"
        "001 06 n 02 office_chair 0 swivel_chair 0 000 | a seat\n"
        "002 18 n 01 crane 0 000 | a writer\n"
        "003 05 n 01 crane 0 000 | a bird\n"
        "004 05 n 01 okapi 0 000 | an animal\n"
    )
    (tmp_path / "index.noun").write_text(
        "crane n 2 1 @ 2 1 002 003\n"
        "office_chair n 1 2 @ ~ 1 1 001\n"
        "okapi n 1 1 @ 1 0 004\n"
        "swivel_chair n 1 1 @ 1 1 001\n"
    )
    assert fit_projection.everyday_nouns(tmp_path) == ["office chair"]


def test_a_fit_finds_planted_directions_and_survives_saving(tmp_path, monkeypatch):
    """Nouns vary along axes 0 to 7, style along axis 0, and being upright along axis 12."""
    rng = np.random.default_rng(0)
    nouns = rng.normal(size=(500, 16)) * np.repeat([1, 0.01], 8)
    styles = rng.normal(size=(40, 16)) * np.where(np.arange(16) == 0, 1, 0.01)
    views, upright = rng.normal(0, 0.1, (200, 6, 16)), rng.integers(6, size=200)
    views[np.arange(200), upright, 12] += 1
    fitted = fit_projection.fit(nouns, styles, views, upright, np.zeros(16), dimensions=8)
    monkeypatch.setattr(projection, "DATA", tmp_path)
    fit_projection.save(fitted, projection.data_file("planted"))
    loaded = projection.load_projection("planted")
    gains = np.linalg.norm(loaded.basis, axis=1)
    assert gains[8:].max() < 0.01 and gains[0] < 0.7 < 0.95 < gains[1:8].min()
    assert ((views @ loaded.upright).argmax(axis=1) == upright).all()
    assert loaded.nouns == pytest.approx(fitted.nouns, abs=0.01)
