"""One reader a mesh format, and what the readers share."""
