"""Pictures come out upright, in the right tones, or fail with a cause."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms

from inputs.pictures import FORMATS, UPRIGHT, assert_same_picture, encoded
from veduta_schemas.errors import InputError, LimitError
from veduta_schemas.limits import Limits
from veduta_workers.io.images import encode_jpeg, flatten, read_picture

# How a sensor would have recorded the upright scene, from the EXIF standard's table.
STORED = {
    0: lambda upright: upright,
    1: lambda upright: upright,
    2: np.fliplr,
    3: lambda upright: np.rot90(upright, 2),
    4: np.flipud,
    5: lambda upright: upright.swapaxes(0, 1),
    6: np.rot90,
    7: lambda upright: np.rot90(upright, 2).swapaxes(0, 1),
    8: lambda upright: np.rot90(upright, -1),
}
GREY = UPRIGHT[..., 1]


def oriented(upright, kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    return encoded(STORED[orientation](upright), kind, exif=exif.tobytes())


def read(data, max_side=1000):
    return read_picture(data, max_side=max_side)


@pytest.mark.parametrize("orientation", STORED)
@pytest.mark.parametrize("kind", FORMATS[:7])
def test_a_picture_is_turned_upright_exactly_once(kind, orientation):
    picture = read(oriented(UPRIGHT, kind, orientation))
    assert_same_picture(picture.rgb)
    assert picture.full_size == (96, 64)
    assert picture.alpha is None


@given(
    kind=st.sampled_from(FORMATS[:7]),
    orientation=st.sampled_from(list(STORED)),
    size=st.tuples(st.integers(70, 330), st.integers(70, 330)),
    max_side=st.integers(20, 200),
)
def test_a_reduced_picture_keeps_its_frame(kind, orientation, size, max_side):
    def ramps(width, height):
        x, y = np.meshgrid((np.arange(width) + 0.5) / width, (np.arange(height) + 0.5) / height)
        return np.rint(255 * np.dstack([x, y, 0 * x + 0.5])).astype(np.uint8)

    picture = read(oriented(ramps(*size), kind, orientation), max_side)
    height, width = picture.rgb.shape[:2]
    assert picture.full_size == size
    assert max(width, height) == min(max_side, max(size))
    assert abs(width * size[1] - height * size[0]) <= max(size) / 2
    assert_same_picture(picture.rgb, ramps(width, height))


@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "CMYK"), ("TIFF", "CMYK"), ("TIFF", "LAB"), ("PNG", "P"), ("TIFF", "RGBA")],
)
def test_a_colour_mode_keeps_its_tones(kind, mode):
    image = Image.fromarray(UPRIGHT).convert(mode, palette=Image.Palette.ADAPTIVE)
    assert_same_picture(read(encoded(image, kind)).rgb)


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("JPEG", GREY),
        ("PNG", GREY * np.uint16(257)),
        ("TIFF", (GREY * np.uint16(257)).astype(">u2")),
        ("TIFF", GREY * np.uint16(16)),
        ("TIFF", GREY * np.int32(257)),
        ("TIFF", GREY / np.float32(255)),
        ("HEIF", GREY * np.uint16(257)),
    ],
    ids=range(7),
)
def test_grey_of_any_depth_keeps_its_tones(kind, values):
    assert_same_picture(read(encoded(values, kind)).rgb, np.dstack([GREY] * 3))


def test_a_colour_profile_is_applied_and_a_bad_one_is_not():
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    assert_same_picture(read(encoded(UPRIGHT[..., ::-1], "PNG", icc_profile=swapped)).rgb)
    assert_same_picture(read(encoded(UPRIGHT, "PNG", icc_profile=b"no profile")).rgb)


@pytest.mark.parametrize("ink", [0, 255])
@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_a_shape_in_the_alpha_channel_alone_can_be_seen(mode, ink):
    inside = GREY > 100
    image = Image.fromarray(np.dstack([np.full_like(UPRIGHT, ink), inside * np.uint8(255)]))
    if mode == "P":
        image = Image.fromarray(inside.astype(np.uint8))
        image.putpalette([ink] * 6)
        image.info["transparency"] = 0
    picture = read(encoded(image.convert(mode), "PNG"))
    np.testing.assert_array_equal(picture.alpha, 255 * inside)
    np.testing.assert_array_equal(flatten(picture)[..., 0], np.where(inside, ink, 255 - ink))


def test_hidden_colours_do_not_bleed_into_a_reduced_picture():
    pixels = np.zeros((64, 64, 4), np.uint8)
    pixels[:, ::2], pixels[:, 1::2] = (0, 0, 255, 255), (255, 0, 0, 0)
    assert read(encoded(pixels, "PNG"), 16).rgb[..., 0].max() == 0


def test_a_written_jpeg_has_no_tags():
    written = Image.open(io.BytesIO(encode_jpeg(read(oriented(UPRIGHT, "JPEG", 6)).rgb)))
    assert_same_picture(np.array(written))
    assert not written.getexif()


NOISE = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_cut_image_fails(kind):
    data = encoded(NOISE, kind)
    for length in (0, 5, 40, len(data) // 3):
        with pytest.raises(InputError, match=r"empty|is not a|incomplete"):
            read(data[:length])


JPEG_OPTIONS = [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"subsampling": 0}]


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
@pytest.mark.parametrize("trailer", [b"", bytes(100), b"motion photo\xff\xd8\xff\x3f"], ids=len)
@pytest.mark.parametrize("pixels", [NOISE, np.full_like(NOISE, 128)], ids=["noise", "grey"])
def test_a_jpeg_without_its_end_marker_is_read(pixels, trailer, options):
    data = encoded(pixels, "JPEG", **options)
    np.testing.assert_array_equal(read(data[:-2] + trailer, 50).rgb, read(data, 50).rgb)


@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_a_jpeg_that_lacks_pixels_fails(options):
    data = encoded(NOISE, "JPEG", **options)
    for length in (len(data) // 2, len(data) * 9 // 10, len(data) - 30):
        with pytest.raises(InputError, match="incomplete"):
            read(data[:length], 50)


@pytest.mark.parametrize("kind", FORMATS)
def test_our_pixel_limit_is_the_one_that_counts(kind, monkeypatch):
    data = encoded(UPRIGHT, kind)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    with pytest.raises(LimitError, match=r"6,144 pixels, past the limit of 6,143; .*MAX_PIXELS"):
        read_picture(data, Limits(max_pixels=6143), max_side=100)
    assert_same_picture(read_picture(data, Limits(max_pixels=6144), max_side=100).rgb)
    assert Image.MAX_IMAGE_PIXELS == 100
