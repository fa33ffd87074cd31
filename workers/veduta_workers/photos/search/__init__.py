"""Queries on a photo collection."""
