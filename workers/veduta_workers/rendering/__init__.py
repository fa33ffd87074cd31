"""Silhouettes, shaded views and textured views of a mesh."""
