"""What is done to one mesh, photo, pair, site or query."""
