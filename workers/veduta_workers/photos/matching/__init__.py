"""Pair selection, feature matching and geometric verification."""
