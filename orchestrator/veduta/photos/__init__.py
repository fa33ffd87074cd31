"""Photo collections: sites, camera poses and their hierarchies."""

from veduta.photos.collection import PhotoCollection, Points

__all__ = ["PhotoCollection", "Points"]
