"""Valid EXIF tags are read, and invalid ones are treated as absent."""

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
        ({GPS.GPSStatus: "V"}, None),
    ],
)
def test_a_bad_position_is_no_position(change, expected):
    assert tags_of(gps=PLACE | change).gps == expected


def test_a_credit_in_utf_8_keeps_its_accents():
    assert tags_of({Base.Artist: b"Zoe", Base.Copyright: "© Zoë".encode()}).credit == "Zoe, © Zoë"


def test_an_unset_clock_and_a_broken_directory_are_missing_tags():
    assert tags_of(photo={Base.DateTimeOriginal: "0000:00:00 00:00:00"}) == Tags()
    assert read_picture(encoded(UPRIGHT, "JPEG", exif=b"Exif\0\0junk"), max_side=9).tags == Tags()
