"""Separating the object in a query image from its background."""
