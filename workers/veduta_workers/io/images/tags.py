"""Reading a photo's EXIF and XMP tags. A malformed or implausible tag is treated as absent."""

import io
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from PIL import Image, TiffImagePlugin
from PIL.ExifTags import GPS, IFD, Base

Directory = Mapping[int, Any]

_FILM_DIAGONAL_MM = math.hypot(36, 24)
_MM_PER_RESOLUTION_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}
_SENSOR_WIDTHS_MM = (2.5, 70.0)
_FOCALS_IN_LONG_SIDES = (0.2, 60.0)
_ALTITUDES_M = (-1000.0, 20_000.0)
_DIGITAL_ZOOMS = (1.01, 200.0)
_APPLE_HEADER = b"Apple iOS\0\0\1MM"
_APPLE_ACCELERATION = 8
_REWRITTEN_DEG = 1e-5
"""About a metre, which allows for the rounding of a program that writes a position again."""
_FIRST_YEAR = 1826
_UNSET_CLOCKS = (datetime(1904, 1, 1), datetime(1970, 1, 1))
_DATE = re.compile(r"(\d{4})[:-](\d\d)[:-](\d\d)(?:[ T](\d\d):(\d\d)(?::(\d\d))?)?")
_YEAR_OR_MONTH = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2]))?")
_XMP_DATES = ("DateTimeOriginal", "DateCreated", "CreateDate")
_NO_CAPTION = re.compile(
    r'default|.*\bDIGITAL CAMERA|SONY DSC|DCIM[\\/].*|SAMSUNG.*|cof|dav|\{\s*".*', re.S
)
"""What cameras write into the description by themselves, such as the JSON of mapping apps."""


@dataclass(frozen=True)
class Gps:
    """Degrees north and east in WGS 84, and metres above sea level."""

    latitude: float
    longitude: float
    altitude_m: float | None = None


@dataclass(frozen=True)
class Tags:
    """A field is None if its tag is absent or implausible."""

    focal_px: float | None = None
    """In pixels of the picture at its full size."""
    camera: str | None = None
    """Make and model."""
    gps: Gps | None = None
    taken: datetime | None = None
    """By the camera's clock, with no time zone."""
    credit: str | None = None
    """The photographer and the copyright notice."""
    digital_zoom: float | None = None
    """The factor, if it is over 1. Some cameras include it in `focal_px`, and others do not."""
    pitch_deg: float | None = None
    """How far above the horizon the camera pointed, by its gimbal or accelerometer."""
    equirectangular: bool = False
    """Whether the picture is a panorama of the whole sphere."""
    caption: str | None = None
    keywords: tuple[str, ...] = ()

    def over(self, other: "Tags") -> "Tags":
        """Return these tags, with those of `other` where one is absent."""
        return replace(other, **{k: v for k, v in vars(self).items() if v != getattr(Tags, k)})


def read_tags(exif: Image.Exif, xmp: Mapping[str, str], size: tuple[int, int]) -> Tags:
    """Return the tags of a picture whose real (width, height) is `size`."""
    photo = _directory(exif, IFD.Exif)
    zoom = parse_number(photo.get(Base.DigitalZoomRatio))
    return Tags(
        focal_px=_focal_px(photo, size),
        camera=_joined(" ", _text(exif.get(Base.Make)), _text(exif.get(Base.Model))),
        gps=_gps(_directory(exif, IFD.GPSInfo)) or _xmp_gps(xmp),
        taken=_taken(photo, xmp),
        credit=_credit(exif, xmp),
        caption=_caption(exif, xmp),
        keywords=_keywords(exif, xmp),
        digital_zoom=zoom if _within(zoom, _DIGITAL_ZOOMS) else None,
        pitch_deg=_pitch_deg(photo, xmp),
        equirectangular=xmp.get("ProjectionType") == "equirectangular"
        and xmp.get("CroppedAreaImageWidthPixels") == xmp.get("FullPanoWidthPixels")
        and abs(size[0] - 2 * size[1]) <= 2,
    )


def _directory(exif: Image.Exif, which: IFD) -> Directory:
    try:
        return exif.get_ifd(which)
    except Exception:  # A damaged offset makes Pillow raise almost any exception.
        return {}


def parse_number(value: Any) -> float:
    """Return NaN, which fails every range test, for a missing tag or a zero denominator."""
    try:
        return float(value)
    except (TypeError, ValueError, ArithmeticError):
        return math.nan


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]


def _text(value: Any) -> str:
    """Pillow decodes strings as Latin-1, although cameras and editors write UTF-8."""
    raw = value.encode("latin-1", "replace") if isinstance(value, str) else value
    if not isinstance(raw, bytes):
        return ""
    return " ".join(raw.replace(b"\0", b" ").decode("utf-8", "replace").split())


def _joined(separator: str, head: str, tail: str) -> str | None:
    """Join two tags, of which the second often repeats the first: "Canon", "Canon EOS R"."""
    parts = [tail] if head.lower() in tail.lower() else [head, tail]
    return separator.join(filter(None, parts)) or None


def _windows_text(value: Any) -> str:
    """Windows Explorer writes its own tags in UTF-16."""
    return value.decode("utf-16-le", "replace").strip("\0 ") if isinstance(value, bytes) else ""


def parse_time(text: str | None) -> datetime | None:
    """Read a time as EXIF or ISO 8601 writes it. Its time zone is dropped."""
    if not (match := _DATE.match(text or "")):
        return None
    year, month, day, hour, minute, second = map(int, match.groups("0"))
    try:
        time = datetime(year, month, day, hour, minute, second)
    except ValueError:
        return None
    return time if year >= _FIRST_YEAR and time not in _UNSET_CLOCKS else None


def _taken(photo: Directory, xmp: Mapping[str, str]) -> datetime | None:
    return parse_time(_text(photo.get(Base.DateTimeOriginal))) or xmp_time(xmp)


def xmp_time(xmp: Mapping[str, str], known: datetime | None = None) -> datetime | None:
    """XMP may give only a day, a month or a year, as people do for scans.

    That stands for its start, unless the `known` time lies within it.
    """
    for text in (xmp.get(name, "") for name in _XMP_DATES):
        time = parse_time(text)
        if (match := _YEAR_OR_MONTH.fullmatch(text)) and int(match[1]) >= _FIRST_YEAR:
            time = datetime(int(match[1]), int(match[2] or 1), 1)
        if time:
            period = text if match else time.isoformat().removesuffix("T00:00:00")
            return known if known and known.isoformat().startswith(period) else time
    return None


def _credit(exif: Image.Exif, xmp: Mapping[str, str]) -> str | None:
    creators = xmp.get("creator", "").replace("\n", ", ") or _text(exif.get(Base.Artist))
    rights = xmp.get("rights") or _text(exif.get(Base.Copyright)) or xmp.get("Credit", "")
    return _joined(", ", creators, rights)


def _caption(exif: Image.Exif, xmp: Mapping[str, str]) -> str | None:
    stated = [xmp.get("description"), _text(exif.get(Base.ImageDescription)), xmp.get("title")]
    stated += [_windows_text(exif.get(tag)) for tag in (Base.XPComment, Base.XPTitle)]
    return next((text for text in stated if text and not _NO_CAPTION.fullmatch(text)), None)


def _keywords(exif: Image.Exif, xmp: Mapping[str, str]) -> tuple[str, ...]:
    words = xmp.get("subject", "").split("\n") + _windows_text(exif.get(Base.XPKeywords)).split(";")
    return tuple(dict.fromkeys(filter(None, map(str.strip, words))))


def _focal_px(photo: Directory, size: tuple[int, int]) -> float | None:
    """Return the focal length, or None if the aspect ratio shows that the photo was cropped.

    It is computed as a fraction of the long side, which resizing does not change.
    """
    short, long = sorted(size)
    stated = [parse_number(photo.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight)]
    stated_short, stated_long = (
        sorted(stated) if all(side > 0 for side in stated) else (short, long)
    )
    if abs(stated_short / stated_long - short / long) > 0.02:
        return None
    from_film = parse_number(photo.get(Base.FocalLengthIn35mmFilm)) / _FILM_DIAGONAL_MM
    for focal in (from_film * math.hypot(1, short / long), _focal_from_sensor(photo, stated_long)):
        if _within(focal, _FOCALS_IN_LONG_SIDES):
            return focal * long
    return None


def _focal_from_sensor(photo: Directory, long_side_px: float) -> float:
    unit_mm = _MM_PER_RESOLUTION_UNIT.get(photo.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
    px_per_mm = parse_number(photo.get(Base.FocalPlaneXResolution)) / unit_mm
    if not (px_per_mm > 0 and _within(long_side_px / px_per_mm, _SENSOR_WIDTHS_MM)):
        return math.nan
    return parse_number(photo.get(Base.FocalLength)) * px_per_mm / long_side_px


def _pitch_deg(photo: Directory, xmp: Mapping[str, str]) -> float | None:
    """Read DJI's and Parrot's gimbal, a photo sphere's pose, or an iPhone's accelerometer."""
    names = ("GimbalPitchDegree", "CameraPitchDegree", "PosePitchDegrees")
    pitches = [*(parse_number(xmp.get(name)) for name in names), _apple_pitch_deg(photo)]
    return next((pitch for pitch in pitches if _within(pitch, (-100, 100))), None)


def _apple_pitch_deg(photo: Directory) -> float:
    """The maker note holds gravity in units of g, with z pointing out of the screen."""
    note = photo.get(Base.MakerNote)
    if not (isinstance(note, bytes) and note.startswith(_APPLE_HEADER)):
        return math.nan
    file, directory = io.BytesIO(note), TiffImagePlugin.ImageFileDirectory_v2(prefix=b"MM")
    file.seek(len(_APPLE_HEADER))
    try:
        directory.load(file)
        x, y, z = map(parse_number, directory[_APPLE_ACCELERATION])
    except Exception:  # As in `_directory`.
        return math.nan
    if not _within(math.hypot(x, y, z), (0.9, 1.1)):  # The phone was being shaken.
        return math.nan
    selfie = "front" in _text(photo.get(Base.LensModel))
    return math.degrees(math.atan2(-z if selfie else z, math.hypot(x, y)))


def checked_gps(latitude: float, longitude: float, altitude_m: float) -> Gps | None:
    """NaN stands for a missing value, and 0, 0 for a receiver without a fix."""
    if latitude == longitude == 0 or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return Gps(latitude, longitude, altitude_m if _within(altitude_m, _ALTITUDES_M) else None)


def _gps(gps: Directory) -> Gps | None:
    """`GPSStatus` is not heeded, because drones write "void" beside a sound position."""
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS")
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW")
    below_sea = gps.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    altitude = parse_number(gps.get(GPS.GPSAltitude)) * (-1 if below_sea else 1)
    return checked_gps(latitude, longitude, altitude)


def _xmp_gps(xmp: Mapping[str, str]) -> Gps | None:
    """Read EXIF's properties in XMP, or DJI's, of which some firmware misspells one.

    A position that Veduta exported is no measurement, unless someone has moved it since.
    """
    numerator, _, denominator = xmp.get("GPSAltitude", "").partition("/")
    altitude = parse_number(numerator) / (parse_number(denominator or 1) or math.nan)
    altitude *= -1 if xmp.get("GPSAltitudeRef") == "1" else 1
    latitude, longitude = (_xmp_degrees(xmp, name) for name in ("GPSLatitude", "GPSLongitude"))
    estimate = [_xmp_degrees(xmp, name) for name in ("EstimatedLatitude", "EstimatedLongitude")]
    if math.dist((latitude, longitude), estimate) < _REWRITTEN_DEG:
        return None
    return checked_gps(latitude, longitude, altitude) or checked_gps(
        parse_number(xmp.get("GpsLatitude")),
        parse_number(xmp.get("GpsLongitude") or xmp.get("GpsLongtitude")),
        parse_number(xmp.get("AbsoluteAltitude")),
    )


def _xmp_degrees(xmp: Mapping[str, str], name: str) -> float:
    """Read `47,30.5N` or `47,30,30N`, as the standard has it, or signed decimal degrees."""
    text = xmp.get(name, "").upper()
    hemisphere = text[-1:] if text[-1:].isalpha() else xmp.get(f"{name}Ref", "")[:1]
    degrees = _sexagesimal(text.rstrip("NSEW").split(","))
    return -abs(degrees) if hemisphere in ("S", "W") else degrees


def _degrees(value: Any, hemisphere: Any, letters: str) -> float:
    sign = {letters[0]: 1, letters[1]: -1}.get(_text(hemisphere)[:1].upper(), math.nan)
    return sign * _sexagesimal(value if isinstance(value, tuple) and value else (value,))


def _sexagesimal(parts: Sequence[Any]) -> float:
    return sum(parse_number(part) / 60**place for place, part in enumerate(parts[:3]))
