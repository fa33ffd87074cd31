"""Algorithms that turn photos into sites, poses and hierarchies."""
