"""Structure from motion: camera poses and points from verified matches."""
