"""What a user is told before and during a first run: its CPU time, and that kernels compile."""

import subprocess
import sys

import pytest

from pipeline.parts import write_parts
from veduta import Veduta
from veduta_workers import calibration
from veduta_workers.compiling import COMPILING

SCRIPT = """
import sys
from veduta_workers.compiling import on_compiling
on_compiling(print)
assert "numba" not in sys.modules
from numba import njit
@njit(cache=True)
def inner(x):
    return x + 1
@njit(cache=True)
def outer(x):
    return 2 * inner(x)
outer(1)
"""


@pytest.mark.slow
def test_compiling_is_reported_and_loading_from_the_cache_is_not(tmp_path):
    (tmp_path / "kernels.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "kernels.py"]
    first, second = (subprocess.check_output(command, text=True).split() for _ in range(2))
    assert (first, second) == (["True", "False"], [])


@pytest.mark.slow
def test_a_run_names_its_workers_compiling(tmp_path, monkeypatch):
    class SeenError(Exception):
        pass

    def watch(progress):
        if progress.phase == COMPILING:
            raise SeenError

    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "no-kernels"))
    meshes, folder = Veduta(tmp_path / "store", "").meshes(), write_parts(tmp_path / "parts", [0])
    with pytest.raises(SeenError):
        meshes.index(folder, method="silhouette", jobs=1, progress=watch)


def test_a_dry_run_follows_the_processors_speed(tmp_path, monkeypatch):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "a.jpg").write_bytes(b"not read by a dry run")
    veduta, parts = Veduta(tmp_path / "store", ""), write_parts(tmp_path / "parts", range(4))

    def estimates(general, encoder):
        monkeypatch.setattr(calibration, "general_slowness", lambda: general)
        monkeypatch.setattr(calibration, "encoder_slowness", lambda can_saturate: encoder)
        return [
            veduta.meshes().index(parts, dry_run=True).cpu_s,
            veduta.photos().ingest(tmp_path / "photos", embed=True, dry_run=True).cpu_s,
            veduta.meshes().index(parts, method="silhouette", dry_run=True).cpu_s,
        ]

    usual, slow, without_vnni = estimates(1, 1), estimates(3, 3), estimates(1, 4)
    assert slow == pytest.approx([3 * seconds for seconds in usual])
    assert [a > b for a, b in zip(without_vnni, usual, strict=True)] == [True, True, False]


def test_the_calibration_needs_no_model(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDUTA_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("VEDUTA_MODEL_DIR", str(tmp_path))
    assert calibration.encoder_slowness.__wrapped__(can_saturate=True) > 0
    assert calibration.general_slowness.__wrapped__() > 0
