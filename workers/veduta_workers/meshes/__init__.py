"""Describing, indexing and searching meshes."""
