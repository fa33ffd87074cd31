"""Conversions between WGS 84 degrees and metres."""

from collections.abc import Sequence

import numpy as np

from veduta_schemas.photos import Position

EQUATOR_M = 6_378_137.0
_ECCENTRICITY_SQUARED = 6.694_379_990_14e-3


def earth_centred(position: Position) -> tuple[float, float, float]:
    """Return the ECEF coordinates, in metres, of the point on the ellipsoid below a position."""
    latitude, longitude = np.radians([position.latitude, position.longitude])
    radius = _radii_m(position.latitude)[0]
    from_axis, z = radius * np.cos(latitude), radius * np.sin(latitude)
    x, y = from_axis * np.cos(longitude), from_axis * np.sin(longitude)
    return x, y, z * (1 - _ECCENTRICITY_SQUARED)


def metres_between(start: Position, end: Position) -> tuple[float, float]:
    """Return the distance east and north, in an equirectangular projection centred on `start`."""
    east_m, north_m = _metres_per_degree(start.latitude)
    east, north = _wrapped(end.longitude - start.longitude), end.latitude - start.latitude
    return east * east_m, north * north_m


def distance_m(start: Position, end: Position) -> float:
    """Return the distance on the ground."""
    return float(np.hypot(*metres_between(start, end)))


def moved(start: Position, east: float, north: float, up: float) -> Position:
    """Return the position that many metres from `start`. It inverts `metres_between`."""
    east_m, north_m = _metres_per_degree(start.latitude)
    return Position(
        latitude=start.latitude + north / north_m,
        longitude=_wrapped(start.longitude + east / east_m),
        altitude_m=None if start.altitude_m is None else start.altitude_m + up,
    )


def middle_of(positions: Sequence[Position]) -> Position:
    """Return the position nearest the median, also across the 180th meridian."""
    offsets = np.array([metres_between(positions[0], position) for position in positions])
    return positions[int(np.linalg.norm(offsets - np.median(offsets, axis=0), axis=1).argmin())]


def _radii_m(latitude: float) -> tuple[float, float]:
    """Return the ellipsoid's radii of curvature: of the prime vertical, and of the meridian."""
    squashed = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(latitude)) ** 2
    prime_vertical = EQUATOR_M / np.sqrt(squashed)
    return prime_vertical, prime_vertical * (1 - _ECCENTRICITY_SQUARED) / squashed


def _metres_per_degree(latitude: float) -> tuple[float, float]:
    east, north = np.radians(_radii_m(latitude))
    return east * np.cos(np.radians(latitude)), north


def _wrapped(degrees: float) -> float:
    return (degrees + 180) % 360 - 180
