"""Valid EXIF tags are read, and invalid ones are treated as absent."""

import io
import struct
from datetime import datetime

import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from inputs.pictures import UPRIGHT, encoded
from veduta_workers.io.images import Gps, Tags, read_picture

UNDEFINED = IFDRational(1, 0)
PLACE = {
    GPS.GPSLatitudeRef: "S",
    GPS.GPSLatitude: (33.0, 30.0, 0.0),
    GPS.GPSLongitudeRef: "W",
    GPS.GPSLongitude: (70.0, 44.0, 60.0),
}
# 50 mm on a sensor 36 mm wide, which had 9,600 x 6,400 pixels before a resize to 96 x 64.
SENSOR = {
    Base.FocalLength: 50.0,
    Base.FocalPlaneXResolution: 9600 / 3.6,
    Base.FocalPlaneResolutionUnit: 3,
    Base.ExifImageWidth: 9600,
    Base.ExifImageHeight: 6400,
}
FOCAL_PX = pytest.approx(96 * 50 / 36, rel=1e-3)


def tags_of(main=(), photo=(), gps=(), kind="JPEG"):
    exif = Image.Exif()
    exif.update(main)
    exif[IFD.Exif], exif[IFD.GPSInfo] = dict(photo), dict(gps)
    return read_picture(encoded(UPRIGHT, kind, exif=exif.tobytes()), max_side=40).tags


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF"])
def test_tags_are_read_from_every_format(kind):
    main = {Base.Make: "Canon", Base.Model: "Canon R5 \0", Base.Artist: "Ann", 274: 6}
    photo = SENSOR | {Base.DateTimeOriginal: "2020:02:29 13:14:15"}
    gps = PLACE | {GPS.GPSAltitudeRef: b"\1", GPS.GPSAltitude: 12.5}
    assert tags_of(main, photo, gps, kind) == Tags(
        FOCAL_PX, "Canon R5", Gps(-33.5, -70.75, -12.5), datetime(2020, 2, 29, 13, 14, 15), "Ann"
    )


@pytest.mark.parametrize(
    ("photo", "expected"),
    [
        ({Base.FocalLengthIn35mmFilm: 50}, FOCAL_PX),
        (SENSOR | {Base.FocalLengthIn35mmFilm: 0}, FOCAL_PX),
        (SENSOR | {Base.FocalLength: UNDEFINED}, None),
        (SENSOR | {Base.FocalLength: 0.01}, None),
        (SENSOR | {Base.FocalPlaneXResolution: 0.0}, None),
        (SENSOR | {Base.ExifImageWidth: 96, Base.ExifImageHeight: 64}, None),
        ({Base.FocalLengthIn35mmFilm: 65535}, None),
        ({Base.FocalLengthIn35mmFilm: 50, Base.ExifImageWidth: 90, Base.ExifImageHeight: 90}, None),
        ({Base.FocalLength: 50.0}, None),
    ],
)
def test_a_focal_length_survives_a_resize_but_not_a_crop_or_nonsense(photo, expected):
    assert tags_of(photo=photo).focal_px == expected


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({GPS.GPSAltitude: UNDEFINED}, Gps(-33.5, -70.75)),
        ({GPS.GPSLatitude: (0.0, 0.0, 0.0)}, Gps(0, -70.75)),
        ({GPS.GPSLatitude: (0.0, 0.0, 0.0), GPS.GPSLongitude: (0.0, 0.0, 0.0)}, None),
        ({GPS.GPSLatitude: (UNDEFINED, 0.0, 0.0)}, None),
        ({GPS.GPSLatitude: (91.0, 0.0, 0.0)}, None),
        ({GPS.GPSLongitudeRef: ""}, None),
    ],
)
def test_a_bad_position_is_no_position(change, expected):
    assert tags_of(gps=PLACE | change).gps == expected


def test_a_credit_in_utf_8_keeps_its_accents():
    assert tags_of({Base.Artist: b"Zoe", Base.Copyright: "© Zoë".encode()}).credit == "Zoe, © Zoë"


def test_an_unset_clock_and_a_broken_directory_are_missing_tags():
    assert tags_of(photo={Base.DateTimeOriginal: "0000:00:00 00:00:00"}) == Tags()
    assert read_picture(encoded(UPRIGHT, "JPEG", exif=b"Exif\0\0junk"), max_side=9).tags == Tags()


def tags_with_xmp(description, size=(96, 48)):
    packet = f'<x:xmpmeta xmlns:x="x" xmlns:a="a">{description}</x:xmpmeta>\0'.encode()
    file = io.BytesIO()
    Image.new("RGB", size).save(file, "JPEG", xmp=packet)
    return read_picture(file.getvalue(), max_side=40).tags


@pytest.mark.parametrize(
    ("description", "pitch_deg"),
    [
        ('<a:Description a:GimbalPitchDegree="-89.9"/>', -89.9),
        ("<a:CameraPitchDegree> +12 </a:CameraPitchDegree>", 12),
        ('<a:Description a:GimbalPitchDegree="nan"/>', None),
        ("<a:Description", None),
    ],
)
def test_a_gimbals_pitch_is_read_from_an_xmp_attribute_or_element(description, pitch_deg):
    assert tags_with_xmp(description).pitch_deg == pitch_deg


@pytest.mark.parametrize(("size", "whole"), [((96, 48), True), ((96, 30), False)])
def test_only_a_whole_photo_sphere_is_equirectangular(size, whole):
    tags = tags_with_xmp("<a:ProjectionType>equirectangular</a:ProjectionType>", size)
    assert tags.equirectangular == whole


@pytest.mark.parametrize(
    ("gravity", "lens", "pitch_deg"),
    [
        ((0, 0, -100), "back camera", -90),
        ((-71, 0, 71), "back camera", 45),
        ((0, -71, -71), "front camera", 45),
        ((0, -200, 0), "back camera", None),
    ],
)
def test_an_iphones_accelerometer_gives_its_pitch(gravity, lens, pitch_deg):
    values = struct.pack(">6i", *(part for axis in gravity for part in (axis, 100)))
    note = b"Apple iOS\0\0\1MM" + struct.pack(">HHHIII", 1, 8, 10, 3, 32, 0) + values
    found = tags_of(photo={Base.MakerNote: note, Base.LensModel: lens}).pitch_deg
    assert found == pytest.approx(pitch_deg)


@pytest.mark.parametrize(("ratio", "zoom"), [(2.0, 2), (1.0, None), (0.0, None), (UNDEFINED, None)])
def test_a_digital_zoom_is_reported_and_leaves_the_focal_length_alone(ratio, zoom):
    tags = tags_of(photo=SENSOR | {Base.DigitalZoomRatio: ratio})
    assert (tags.digital_zoom, tags.focal_px) == (zoom, FOCAL_PX)
