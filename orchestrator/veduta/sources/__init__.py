"""Listing a collection's sources and finding what has changed in them."""
