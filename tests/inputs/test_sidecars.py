"""Geotags, dates, captions, keywords and credit, wherever people keep them."""

import io
import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import IFD, Base

from veduta.sources.sidecars import SidecarIndex
from veduta_workers.io.images import Gps, Tags, read_picture
from veduta_workers.io.images.sidecars import with_sidecars

LONG = "Screenshot_2024-05-01-12-00-00-123_com.android.chrome"


def xmp(attributes="", elements=""):
    spaces = " ".join(f'xmlns:{name}="urn:{name}"' for name in ("rdf", "dc", "exif", "dji", "ext"))
    body = f"<rdf:Description {attributes}>{elements}</rdf:Description>"
    return f'<?xpacket begin=""?><rdf:RDF {spaces}>{body}</rdf:RDF><?xpacket end="w"?>'.encode()


def array(name, kind, *items):
    listed = "".join(f"<rdf:li>{item}</rdf:li>" for item in items)
    return f"<dc:{name}><rdf:{kind}>{listed}</rdf:{kind}></dc:{name}>"


def tags_of(tags=(), kind="JPEG", **options):
    file, exif = io.BytesIO(), Image.Exif()
    exif.update(tags)
    Image.new("RGB", (64, 48)).save(file, kind, exif=exif, **options)
    return read_picture(file.getvalue(), max_side=64).tags


@pytest.mark.parametrize(
    ("attributes", "expected"),
    [
        ('exif:GPSLatitude="47,30.0N" exif:GPSLongitude="8,15,0W"', Gps(47.5, -8.25)),
        (
            'exif:GPSLatitude="-47.5" exif:GPSLongitude="8" exif:GPSAltitude="9/2"',
            Gps(-47.5, 8, 4.5),
        ),
        ('exif:GPSLatitude="47" exif:GPSLatitudeRef="S" exif:GPSLongitude="8"', Gps(-47, 8)),
        (
            'dji:GpsLatitude="+47" dji:GpsLongitude="+8" dji:AbsoluteAltitude="+450"',
            Gps(47, 8, 450),
        ),
        ('dji:GpsLatitude="47" dji:GpsLongtitude="8"', Gps(47, 8)),
        ('exif:GPSLatitude="47N" exif:GPSLongitude="8E" exif:GPSAltitude="1/0"', Gps(47, 8)),
        ('dji:GpsLatitude="0" dji:GpsLongitude="0"', None),
        ('exif:GPSLatitude="north" exif:GPSLongitude="8E"', None),
    ],
)
def test_a_position_in_xmp_is_read_from_the_file_and_from_a_sidecar(attributes, expected):
    assert tags_of(xmp=xmp(attributes)).gps == expected
    assert with_sidecars(Tags(), {"a.XMP": xmp(attributes)}).gps == expected


def test_a_void_status_does_not_hide_a_position():
    gps = {1: "N", 2: (47.0, 0.0, 0.0), 3: "E", 4: (8.0, 0.0, 0.0), 9: "V"}
    assert tags_of({IFD.GPSInfo: gps}).gps == Gps(47, 8)


def test_the_place_shown_is_not_where_the_camera_stood():
    shown = '<ext:LocationShown exif:GPSLatitude="1N" exif:GPSLongitude="2E"/>'
    assert tags_of(xmp=xmp(elements=shown)).gps is None


@pytest.mark.parametrize("kind", ["JPEG", "WEBP"])
def test_words_and_dates_are_read_from_xmp(kind):
    elements = array("description", "Alt", "Zürich at dusk", "Zürich am Abend")
    elements += array("subject", "Bag", "lake", "old town") + array("creator", "Seq", "Ada", "Bo")
    tags = tags_of(kind=kind, xmp=xmp('exif:DateTimeOriginal="2024-05-01T12:30+02:00"', elements))
    assert (tags.caption, tags.keywords) == ("Zürich at dusk", ("lake", "old town"))
    assert (tags.credit, tags.taken) == ("Ada, Bo", datetime(2024, 5, 1, 12, 30))


def test_words_are_read_from_exif_but_not_a_cameras_own():
    words = {Base.ImageDescription: "The quay", Base.XPKeywords: "sea;île\0".encode("utf-16-le")}
    assert (tags_of(words).caption, tags_of(words).keywords) == ("The quay", ("sea", "île"))
    assert tags_of({Base.ImageDescription: '{"MAPSettingsEmail": "a@b.example"}'}).caption is None
    assert tags_of({Base.ImageDescription: "OLYMPUS DIGITAL CAMERA   "}).caption is None


def test_a_sidecar_overrides_only_what_it_states():
    own = Tags(focal_px=500, gps=Gps(1, 2), taken=datetime(2024, 5, 1, 14), credit="Ada")
    takeout = {
        "description": "Lunch",
        "photoTakenTime": {"timestamp": "1714564800"},
        "geoData": {"latitude": 0.0, "longitude": 0.0, "altitude": 0.0},
        "geoDataExif": {"latitude": 47.0, "longitude": 8.0, "altitude": 0.0},
        "people": [{"name": "Bo"}],
    }
    sidecars = {"a.json": json.dumps(takeout).encode()}
    assert with_sidecars(own, sidecars) == Tags(
        **vars(own) | {"gps": Gps(47, 8), "caption": "Lunch", "keywords": ("Bo",)}
    )
    assert with_sidecars(Tags(), sidecars).taken == datetime(2024, 5, 1, 12)
    sidecars["a.xmp"] = xmp('exif:GPSLatitude="3N" exif:GPSLongitude="4E"')
    assert with_sidecars(own, sidecars).gps == Gps(3, 4)


_KEYS = ["geoData", "latitude", "longitude", "photoTakenTime", "timestamp", "people", "name"]
_JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=4),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(_KEYS), inner),
)


@given(st.binary() | _JSON.map(lambda value: json.dumps(value).encode()))
def test_no_sidecar_makes_a_photo_fail(data):
    assert with_sidecars(Tags(credit="Ada"), {"a.json": data, "a.xmp": data}).credit == "Ada"


@pytest.mark.parametrize(
    ("photo", "sidecar"),
    [
        ("a.jpg", "a.jpg.xmp"),
        ("A.JPG", "a.XMP"),
        ("a.jpg", "a.CR3.xmp"),
        ("a.jpg", "a.jpg.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a.jpg", "a.jpg.supplemental-me.json"),
        ("a.jpg", "a.jpg..json"),
        ("a(1).jpg", "a.jpg(1).json"),
        ("a(1).jpg", "a.jpg.supplemental-metadata(1).json"),
        ("a (1).jpg", "a (1).jpg.supplemental-metadata.json"),
        ("a-edited.jpg", "a.jpg.supplemental-metadata.json"),
        ("a-bearbeitet(2).jpg", "a.jpg.suppl(2).json"),
        ("12.05.2024.jpg", "12.05.2024.jpg.s.json"),
        (f"{LONG}.jpg", f"{LONG[:46]}.json"),
        (f"{LONG[:47]}(1).jpg", f"{LONG[:46]}(1).json"),
        (f"{LONG[:43]}.jpg", f"{LONG[:43]}.jp.json"),
        (f"{LONG[:45]}.jpg", f"{LONG[:45]}..json"),
    ],
)
def test_a_sidecar_is_found_by_each_of_its_usual_names(photo, sidecar):
    others = ["/p/b.jpg.json", "/p/a.png.xmp", "/p/a.jpg(7).json", "/p/metadata.json", "/q/a.xmp"]
    assert SidecarIndex([*others, f"/p/{sidecar}"]).names_for(f"/p/{photo}") == [sidecar]
    assert SidecarIndex(others).names_for(f"/p/{photo}") == []


def test_a_numbered_photo_does_not_take_the_first_ones_sidecar():
    assert SidecarIndex(["/p/a.jpg.json", "/p/a.xmp"]).names_for("/p/a(1).jpg") == []


def test_a_sidecar_does_not_make_a_picture_a_sphere():
    sidecars = {"a.xmp": xmp('ext:ProjectionType="equirectangular"')}
    assert not with_sidecars(Tags(), sidecars).equirectangular
    assert with_sidecars(Tags(equirectangular=True), sidecars).equirectangular


def test_a_sidecar_that_gives_only_the_day_keeps_the_time():
    tags = Tags(taken=datetime(2024, 5, 1, 12, 30))
    assert with_sidecars(tags, {"a.xmp": xmp('ext:DateCreated="2024-05-01"')}) == tags
    moved = with_sidecars(tags, {"a.xmp": xmp('ext:DateCreated="2024-05-02"')})
    assert moved.taken == datetime(2024, 5, 2)


@pytest.mark.parametrize(
    ("stated", "expected"),
    [
        ("1950", datetime(1950, 1, 1)),
        ("1970", datetime(1970, 1, 1)),
        ("1962-07", datetime(1962, 7, 1)),
        ("2024-04", datetime(2024, 4, 1)),
        *((within, None) for within in ("2024", "2024-05")),
        *((malformed, None) for malformed in ("0000", "1962-13", "19620")),
    ],
)
def test_a_year_or_a_month_dates_a_scan_unless_its_own_time_is_within_it(stated, expected):
    scan, packet = Tags(taken=datetime(2024, 5, 9, 12, 30)), xmp(f'ext:DateCreated="{stated}"')
    assert with_sidecars(scan, {"a.xmp": packet}).taken == (expected or scan.taken)
    if expected:
        assert tags_of(xmp=packet).taken == expected
