"""Retrieval by image embeddings of rendered views."""
