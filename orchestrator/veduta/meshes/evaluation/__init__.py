"""Scoring a collection on labelled queries."""
