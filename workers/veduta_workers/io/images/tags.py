"""Reading a photo's EXIF tags. A malformed or implausible tag is treated as absent."""

import io
import math
from collections.abc import Mapping
from dataclasses import dataclass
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


def read_tags(exif: Image.Exif, xmp: Mapping[str, str], size: tuple[int, int]) -> Tags:
    """Return the tags of a picture whose real (width, height) is `size`."""
    photo = _directory(exif, IFD.Exif)
    zoom = _number(photo.get(Base.DigitalZoomRatio))
    return Tags(
        focal_px=_focal_px(photo, size),
        camera=_joined(" ", exif.get(Base.Make), exif.get(Base.Model)),
        gps=_gps(_directory(exif, IFD.GPSInfo)),
        taken=_time(photo.get(Base.DateTimeOriginal)),
        credit=_joined(", ", exif.get(Base.Artist), exif.get(Base.Copyright)),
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


def _number(value: Any) -> float:
    """Return NaN, which fails every range test, for a missing tag or a zero denominator."""
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan


def _within(value: float, bounds: tuple[float, float]) -> bool:
    return bounds[0] <= value <= bounds[1]


def _text(value: Any) -> str:
    """Pillow decodes strings as Latin-1, although cameras and editors write UTF-8."""
    raw = value.encode("latin-1", "replace") if isinstance(value, str) else value
    if not isinstance(raw, bytes):
        return ""
    return " ".join(raw.replace(b"\0", b" ").decode("utf-8", "replace").split())


def _joined(separator: str, first: Any, second: Any) -> str | None:
    """Join two tags, of which the second often repeats the first: "Canon", "Canon EOS R"."""
    head, tail = _text(first), _text(second)
    parts = [tail] if head.lower() in tail.lower() else [head, tail]
    return separator.join(filter(None, parts)) or None


def _time(value: Any) -> datetime | None:
    try:
        return datetime.strptime(_text(value)[:19], "%Y:%m:%d %H:%M:%S")
    except ValueError:
        return None


def _focal_px(photo: Directory, size: tuple[int, int]) -> float | None:
    """Return the focal length, or None if the aspect ratio shows that the photo was cropped.

    It is computed as a fraction of the long side, which resizing does not change.
    """
    short, long = sorted(size)
    stated = [_number(photo.get(tag)) for tag in (Base.ExifImageWidth, Base.ExifImageHeight)]
    stated_short, stated_long = (
        sorted(stated) if all(side > 0 for side in stated) else (short, long)
    )
    if abs(stated_short / stated_long - short / long) > 0.02:
        return None
    from_film = _number(photo.get(Base.FocalLengthIn35mmFilm)) / _FILM_DIAGONAL_MM
    for focal in (from_film * math.hypot(1, short / long), _focal_from_sensor(photo, stated_long)):
        if _within(focal, _FOCALS_IN_LONG_SIDES):
            return focal * long
    return None


def _focal_from_sensor(photo: Directory, long_side_px: float) -> float:
    unit_mm = _MM_PER_RESOLUTION_UNIT.get(photo.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
    px_per_mm = _number(photo.get(Base.FocalPlaneXResolution)) / unit_mm
    if not (px_per_mm > 0 and _within(long_side_px / px_per_mm, _SENSOR_WIDTHS_MM)):
        return math.nan
    return _number(photo.get(Base.FocalLength)) * px_per_mm / long_side_px


def _pitch_deg(photo: Directory, xmp: Mapping[str, str]) -> float | None:
    """Read DJI's and Parrot's gimbal, a photo sphere's pose, or an iPhone's accelerometer."""
    names = ("GimbalPitchDegree", "CameraPitchDegree", "PosePitchDegrees")
    pitches = [*(_number(xmp.get(name)) for name in names), _apple_pitch_deg(photo)]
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
        x, y, z = map(_number, directory[_APPLE_ACCELERATION])
    except Exception:  # As in `_directory`.
        return math.nan
    if not _within(math.hypot(x, y, z), (0.9, 1.1)):  # The phone was being shaken.
        return math.nan
    selfie = "front" in _text(photo.get(Base.LensModel))
    return math.degrees(math.atan2(-z if selfie else z, math.hypot(x, y)))


def _gps(gps: Directory) -> Gps | None:
    latitude = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef), "NS")
    longitude = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef), "EW")
    no_fix = latitude == longitude == 0 or _text(gps.get(GPS.GPSStatus)) == "V"
    if no_fix or not (abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    below_sea = gps.get(GPS.GPSAltitudeRef) in (1, b"\x01")
    altitude = _number(gps.get(GPS.GPSAltitude)) * (-1 if below_sea else 1)
    return Gps(latitude, longitude, altitude if _within(altitude, _ALTITUDES_M) else None)


def _degrees(value: Any, hemisphere: Any, letters: str) -> float:
    sign = {letters[0]: 1, letters[1]: -1}.get(_text(hemisphere)[:1].upper(), math.nan)
    parts = value if isinstance(value, tuple) and value else (value,)
    return sign * sum(_number(part) / 60**place for place, part in enumerate(parts[:3]))
