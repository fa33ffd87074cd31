"""RAW files are read through their preview, or else developed."""

import io

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from inputs.raw_files import dng
from veduta_schemas.errors import InputError, LimitError
from veduta_schemas.limits import Limits
from veduta_workers.io.images import Gps, raw, read_picture

SENSOR = np.zeros((120, 160, 3), np.uint8)
SENSOR[:60, :80] = 230
"""Bright at the top left."""


def brightest_corner(picture):
    return int(picture.rgb[[5, 5, -5, -5], [5, -5, -5, 5]].sum(axis=1).argmax())


def test_the_preview_is_read_with_the_raw_files_own_tags():
    picture = read_picture(dng(SENSOR, Image.new("RGB", (160, 120), "red")), max_side=500)
    assert np.abs(picture.rgb - np.array([255, 0, 0])).max() < 5
    assert (picture.tags.camera, picture.tags.gps) == ("Acme One", Gps(47, 8))
    assert picture.tags.focal_px == pytest.approx(28 / 43.27 * 200, rel=0.01)


@pytest.mark.parametrize("side", [None, 40, 160], ids=["no preview", "thumbnail", "preview"])
@pytest.mark.parametrize(("orientation", "corner"), [(1, 0), (6, 1), (3, 2), (8, 3)])
def test_a_raw_file_is_turned_upright_once(side, orientation, corner):
    preview = side and Image.fromarray(SENSOR).resize((side, side * 3 // 4))
    picture = read_picture(dng(SENSOR, preview, orientation), max_side=500)
    assert picture.full_size == ((120, 160) if corner % 2 else (160, 120))
    assert brightest_corner(picture) == corner


def test_a_cut_or_oversized_raw_file_is_refused():
    with pytest.raises(InputError, match="RAW file"):
        read_picture(dng(SENSOR)[:2000], max_side=500)
    with pytest.raises(InputError, match="RAW file"):
        read_picture(b"FUJIFILMCCD-RAW " + bytes(range(200)), max_side=500)
    with pytest.raises(LimitError, match="VEDUTA_MAX_PIXELS"):
        read_picture(dng(SENSOR), Limits(max_pixels=1000), max_side=500)


def test_a_tiff_with_sub_images_is_still_a_tiff():
    file = io.BytesIO()
    Image.fromarray(SENSOR).save(file, "TIFF", tiffinfo={Base.SubIFDs: 0, Base.Make: "NIKON"})
    assert np.array_equal(read_picture(file.getvalue(), max_side=500).rgb, SENSOR)


def test_tags_are_found_in_the_boxes_of_a_cr3_and_behind_the_magic_of_an_orf():
    def tiff(tags):
        exif = Image.Exif()
        exif.update(tags)
        return exif.tobytes().removeprefix(b"Exif\0\0")

    boxes = b"CMT1" + tiff({Base.Make: "Canon"}) + b"CMT2" + tiff({Base.LensModel: "RF 50"})
    exif = raw._container_exif(b"\0\0\0\x18ftypcrx " + boxes)
    assert (exif[Base.Make], exif.get_ifd(IFD.Exif)) == ("Canon", {Base.LensModel: "RF 50"})
    assert raw._container_exif(b"MMOR" + tiff({Base.Make: "OM"})[4:])[Base.Make] == "OM"
