"""Finding models that have the same shape."""
