"""Photos of a made-up town square, from known cameras. Each seed gives another square."""

import io
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from veduta.demo.scene_render import Renderer
from veduta.demo.scene_town import build_town
from veduta_schemas.photos import Position
from veduta_workers.photos.geodesy import moved

_GOLDEN = (5**0.5 - 1) / 2
_DEGREES_PER_PHOTO = 11
_CAMERAS = (("Ada", 28), ("Bruno", 32), ("Carla", 26))
"""Each photographer, and the focal length of their lens as for 35 mm film."""
_FILM_DIAGONAL_MM = 43.27
_GPS_ERROR_M = 1.5


@dataclass(frozen=True)
class Shot:
    """A true camera, in metres east, north and up: x_camera = rotation · (x_world - center)."""

    rotation: NDArray[np.float64]
    center: NDArray[np.float64]
    focal_px: float
    size: tuple[int, int]
    number: int = 0
    geotag: Position | None = None


class Scene:
    """A square with a clock tower in its middle, which is at `origin` on Earth."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = seed
        self.origin = Position(latitude=45.43 + seed / 50 % 10, longitude=11.99, altitude_m=12)
        self._renderer = Renderer(build_town(seed))

    def shot(
        self,
        number: int,
        arc_deg: float = 360,
        size: tuple[int, int] = (800, 600),
        gps: bool = True,
    ) -> Shot:
        """Return a visitor's camera, facing the tower. Any run of numbers spreads over the arc.

        With `gps`, five photos in six have a geotag.
        """
        rng = np.random.default_rng([self.seed, number])
        bearing = np.radians(240 + arc_deg * ((0.5 + number * _GOLDEN) % 1 - 0.5))
        distance = rng.uniform(20, 26)
        center = np.array([distance * np.cos(bearing), distance * np.sin(bearing), 1.6])
        ahead = rng.uniform((-4, -4, 6.5), (3, 3, 8)) - center
        right = np.cross(ahead, [*rng.normal(0, 0.01, 2), 1])
        rotation = np.array([right, np.cross(ahead, right), ahead])
        rotation /= np.linalg.norm(rotation, axis=1, keepdims=True)
        focal_px = _CAMERAS[number % len(_CAMERAS)][1] / _FILM_DIAGONAL_MM * float(np.hypot(*size))
        geotag = moved(self.origin, *center + rng.normal(0, _GPS_ERROR_M, 3))
        return Shot(
            rotation, center, focal_px, size, number, geotag if gps and number % 6 < 5 else None
        )

    def picture(self, shot: Shot) -> NDArray[np.uint8]:
        """Return (height, width, 3) pixels."""
        return self._renderer.render(shot.rotation, shot.center, shot.focal_px, shot.size)

    def jpeg(self, shot: Shot, exif: bool = True) -> bytes:
        """Return the photo as a file, whose tags give its lens, time, photographer and geotag."""
        file, tags = io.BytesIO(), self._tags(shot) if exif else Image.Exif()
        Image.fromarray(self.picture(shot)).save(file, "JPEG", quality=88, exif=tags)
        return file.getvalue()

    def write(self, folder: Path, shots: Iterable[Shot], exif: bool = True) -> dict[Path, Shot]:
        """Save each shot in `folder`, under a name made of the seed and its number."""
        folder.mkdir(parents=True, exist_ok=True)
        written = {folder / f"square{self.seed}-{shot.number:03}.jpg": shot for shot in shots}
        for path, shot in written.items():
            path.write_bytes(self.jpeg(shot, exif))
        return written

    def _tags(self, shot: Shot) -> Image.Exif:
        exif, (artist, _) = Image.Exif(), _CAMERAS[shot.number % len(_CAMERAS)]
        exif.update({Base.Make: "Veduta", Base.Model: f"{artist}'s camera", Base.Artist: artist})
        taken = datetime(2024, 5, 1, 10) + timedelta(days=self.seed, minutes=shot.number)
        film_mm = round(shot.focal_px * _FILM_DIAGONAL_MM / np.hypot(*shot.size))
        exif[IFD.Exif] = {
            Base.FocalLengthIn35mmFilm: film_mm,
            Base.DateTimeOriginal: f"{taken:%Y:%m:%d %H:%M:%S}",
        }
        if at := shot.geotag:
            exif[IFD.GPSInfo] = {
                GPS.GPSLatitudeRef: "NS"[at.latitude < 0],
                GPS.GPSLatitude: _sexagesimal(at.latitude),
                GPS.GPSLongitudeRef: "EW"[at.longitude < 0],
                GPS.GPSLongitude: _sexagesimal(at.longitude),
                GPS.GPSAltitude: at.altitude_m or 0,
            }
        return exif


def render_scene(
    folder: Path,
    photos: int = 24,
    *,
    seed: int = 0,
    size: tuple[int, int] = (800, 600),
    gps: bool = True,
) -> dict[Path, Shot]:
    """Write JPEGs that form one site, and return each one's true camera.

    The more there are, the further around the tower they go.
    """
    scene, arc_deg = Scene(seed), min(_DEGREES_PER_PHOTO * photos, 360)
    return scene.write(folder, (scene.shot(number, arc_deg, size, gps) for number in range(photos)))


def _sexagesimal(degrees: float) -> tuple[float, float, float]:
    minutes, seconds = divmod(abs(degrees) * 3600, 60)
    return *divmod(minutes, 60), round(seconds, 4)
