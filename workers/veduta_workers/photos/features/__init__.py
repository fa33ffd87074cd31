"""Local features and a global descriptor for each photo."""
