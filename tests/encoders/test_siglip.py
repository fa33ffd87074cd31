"""The graphs against transformers' recorded output, and where their weights come from."""

import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from encoders.siglip_reference import PHRASES, RECORDED, pictures
from veduta_schemas.errors import UnavailableError
from veduta_workers.encoders import runtime, siglip
from veduta_workers.encoders.graph import probe_graph
from veduta_workers.encoders.siglip import SIGLIP


def cosines(ours, name):
    return np.einsum("ij,ij->i", np.stack(ours), np.load(RECORDED)[name])


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("VEDUTA_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("VEDUTA_MODEL_DIR", raising=False)
    return tmp_path / "cache"


@pytest.fixture(scope="module")
def weights():
    return SIGLIP.checkpoint.file("model.safetensors")


def test_int8_pictures_agree_with_the_reference():
    assert cosines([SIGLIP.embed_image(rgb) for rgb in pictures()], "image").min() > 0.97


def test_int8_words_agree_with_the_reference():
    assert cosines([SIGLIP.embed_text(words) for words in PHRASES], "text").min() > 0.99


def test_leaving_out_blank_patches_keeps_a_view_nearest_its_reference():
    views = SIGLIP.embed_views(pictures())
    assert cosines(views, "image").min() > 0.95
    assert (views @ np.load(RECORDED)["image"].T).argmax(axis=1).tolist() == [0, 1, 2, 3]


def test_the_float32_graph_from_a_named_folder_is_the_reference(
    weights, empty_cache, tmp_path, monkeypatch
):
    (tmp_path / "siglip-base-patch16-224").mkdir()
    (tmp_path / "siglip-base-patch16-224" / "model.safetensors").symlink_to(weights)
    monkeypatch.setenv("VEDUTA_MODEL_DIR", str(tmp_path))
    graph = SIGLIP.graph_file("image", int8=False)
    session = onnxruntime.InferenceSession(graph)
    graph.unlink()
    monkeypatch.setattr(siglip, "load_tower", lambda *_: session)
    assert cosines([SIGLIP.embed_image(rgb) for rgb in pictures()], "image").min() > 0.99999


def test_a_processor_that_clips_products_gives_the_same_embedding(monkeypatch):
    usual = SIGLIP.embed_image(pictures()[0])
    monkeypatch.setattr(runtime, "products_saturate", lambda: True)
    monkeypatch.setattr(siglip, "load_tower", siglip.load_tower.__wrapped__)
    assert usual @ SIGLIP.embed_image(pictures()[0]) > 0.9999


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86 clips int8 products")
def test_the_probe_agrees_with_the_processors_flags():
    """Without VNNI, each pair of products is summed in 16 bits."""
    flags = set(Path("/proc/cpuinfo").read_text().split())
    clips = "avx2" in flags and not flags & {"avx512_vnni", "avx_vnni"}
    assert runtime.products_saturate() == clips


def test_the_probes_products_would_overflow_16_bits():
    """This holds the probe to its purpose on a processor that does not clip, too."""
    weights = map(onnx.numpy_helper.to_array, probe_graph(64).graph.initializer)
    (levels,) = (array for array in weights if array.dtype == np.int8)
    assert (255 * levels.astype(int).reshape(32, 2, 64).sum(axis=1) > 2**15).all()


def test_threads_do_not_change_an_embedding():
    rgb = pictures()[1]
    assert SIGLIP.embed_image(rgb, threads=1) @ SIGLIP.embed_image(rgb, threads=2) > 0.999


def test_a_named_folder_without_weights_is_named(empty_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("VEDUTA_MODEL_DIR", str(tmp_path))
    with pytest.raises(UnavailableError, match=r"has no model\.safetensors"):
        SIGLIP.graph_file("image", int8=True)


def test_other_weights_are_refused_and_leave_no_graph(empty_cache, tmp_path, monkeypatch):
    (tmp_path / "model.safetensors").write_bytes(b"half a download")
    monkeypatch.setenv("VEDUTA_MODEL_DIR", str(tmp_path))
    with pytest.raises(UnavailableError, match="may be incomplete"):
        SIGLIP.graph_file("image", int8=True)
    assert not list(empty_cache.rglob("*.onnx"))


def test_offline_indexing_names_the_ways_out_and_blames_no_file(cli, empty_cache, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts" / "a.obj").write_text("v 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3\n")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = cli("index", tmp_path / "parts", store=tmp_path / "store", env=offline, status=1)
    assert "VEDUTA_MODEL_DIR" in done.stderr
    assert "--method silhouette" in done.stderr
    assert "a.obj" not in done.stdout + done.stderr


def test_a_built_graph_needs_neither_the_hub_nor_pytorch():
    SIGLIP.embed_text("a gear")
    script = (
        "import sys; from veduta_workers.encoders.siglip import SIGLIP; "
        "SIGLIP.embed_text('a gear'); "
        "assert not {'torch', 'transformers', 'onnx', 'huggingface_hub'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
