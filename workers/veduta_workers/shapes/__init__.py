"""Algorithms on meshes and on pictures of them."""
