"""Solving, storing and presenting the sites of a collection."""
