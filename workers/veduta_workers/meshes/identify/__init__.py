"""Identifying the exact model in a photo, a mesh or a site."""
