"""What is kept of each mesh, and how a collection of that is searched."""
