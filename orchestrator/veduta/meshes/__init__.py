"""Mesh collections: indexing and search."""

from veduta.meshes.collection import MeshCollection

__all__ = ["MeshCollection"]
