"""Find 3D models from pictures, and where photos were taken from."""
